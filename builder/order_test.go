package builder_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
)

func TestInstallGraph(t *testing.T) {
	p := newWorld(t).plan(load(t, doc("Deployment/api", mounts("settings")), doc("ConfigMap/settings"), doc("Deployment/web", mounts("elsewhere"))))
	graph(t, p,
		"pending-install > create ConfigMap/settings > ready ConfigMap/settings > deployed",
		"create ConfigMap/settings > create Deployment/api > ready Deployment/api > deployed",
		"pending-install > create Deployment/web > ready Deployment/web > deployed")
	e := edge(t, p, "create/core/ConfigMap/shop/settings", "create/apps/Deployment/shop/api")
	if e.Origin != plan.Inferred || e.Source.String() != "app.yaml:2" || e.Reason != "Deployment shop/api mounts ConfigMap shop/settings" {
		t.Errorf("edge: %+v", e)
	}
}

func TestWavesShareOneBarrier(t *testing.T) {
	p := newWorld(t).plan(load(t, doc("Secret/a", wave(-1)), doc("Secret/b", wave(-1)), doc("Secret/c"), doc("Secret/d")))
	graph(t, p,
		"pending-install > create Secret/a > ready Secret/a > barrier/main/weight/0 > create Secret/c > ready Secret/c > deployed",
		"pending-install > create Secret/b > ready Secret/b > barrier/main/weight/0 > create Secret/d > ready Secret/d > deployed")
}

func webhook(name, rules string, parts ...string) string {
	return doc("ValidatingWebhookConfiguration/"+name, append(parts, "webhooks: [{clientConfig: {service: {namespace: shop, name: hook}}, rules: ["+rules+"]}]")...)
}

const everything = `{apiGroups: ["*"], operations: ["*"], resources: ["*"]}`

func TestOrder(t *testing.T) {
	hookService := doc("Service/hook", "spec: {selector: {app: hook}}")
	claimant := pods("db", "volumes: [{persistentVolumeClaim: {claimName: data}}]")
	tests := []struct {
		name       string
		docs, want []string
	}{
		{"a CRD is established first, even if untracked",
			[]string{doc("Widget/w"), widgetCRD("kapp.k14s.io/disable-wait=")},
			[]string{"ready CustomResourceDefinition/widgets.example.com > create Widget/w"}},
		{"a Namespace and a CRD leave their wave",
			[]string{doc("Widget/w", wave(-1)), widgetCRD(), doc("Namespace/shop", wave(3)), doc("Secret/s")},
			[]string{"create Namespace/shop > create Widget/w > create Secret/s", "ready CustomResourceDefinition/widgets.example.com > create Widget/w"}},
		{"any other reference gives way to waves",
			[]string{doc("Deployment/api", mounts("c")), doc("ConfigMap/c", wave(1))},
			[]string{"ready Deployment/api > create ConfigMap/c"}},
		{"a reference gives way to a declared dependency",
			[]string{doc("Deployment/api", mounts("c")), doc("ConfigMap/c", after("Deployment/api"))},
			[]string{"ready Deployment/api > create ConfigMap/c"}},
		{"a webhook that matches its own backend",
			[]string{webhook("a", everything), webhook("b", everything), hookService, doc("ConfigMap/own"), doc("ConfigMap/other"),
				doc("Deployment/hook", pods("hook", "volumes: [{configMap: {name: own}}]"))},
			[]string{"create ConfigMap/own > ready Deployment/hook > create ValidatingWebhookConfiguration/a > create ConfigMap/other",
				"create Service/hook > create ValidatingWebhookConfiguration/b > create ConfigMap/other"}},
		{"a Job that may make the backend's Secret does not wait for the webhook",
			[]string{webhook("a", everything), hookService, doc("Deployment/hook", pods("hook", "volumes: [{secret: {secretName: tls}}]")),
				doc("Job/certs", pods("job", "serviceAccountName: s")), doc("ServiceAccount/s")},
			[]string{"create ServiceAccount/s > create Job/certs > create ValidatingWebhookConfiguration/a"}},
		{"a hook pulls no webhook",
			[]string{webhook("a", everything), doc("Job/certs", preHook)},
			[]string{"ready Job/certs > create ValidatingWebhookConfiguration/a"}},
		{"a hook pulls what it needs, and the rest waits",
			[]string{doc("Job/migrate", preHook, pods("m", "serviceAccountName: m, volumes: [{configMap: {name: c}}]")), doc("ConfigMap/c", wave(5)),
				doc("ServiceAccount/m"), doc("Role/m"), binding("m", "m"), doc("Namespace/shop"), doc("LimitRange/l"), doc("Deployment/api"), doc("Job/first", preHook, weight(-1), pods("f", ""))},
			[]string{"create Namespace/shop > create LimitRange/l > ready Job/first > create Role/m > create RoleBinding/m > create Job/migrate",
				"create ConfigMap/c > create Job/migrate", "create ServiceAccount/m > ready Job/migrate > create Deployment/api"}},
		{"a hook pulls a database with its Service",
			[]string{doc("Job/migrate", preHook, after("StatefulSet/db")), doc("StatefulSet/db", pods("db", "volumes: [{configMap: {name: c}}]")),
				doc("ConfigMap/c"), doc("Service/db", "spec: {selector: {app: db}}"), doc("Service/web", "spec: {selector: {app: web}}")},
			[]string{"create ConfigMap/c > ready StatefulSet/db > create Job/migrate > create Service/web", "create Service/db > create Job/migrate"}},
		{"a sync hook pulls from a later wave",
			[]string{doc("Job/j", "argocd.argoproj.io/hook=Sync", mounts("c")), doc("ConfigMap/c", wave(2)), doc("Secret/s"), doc("Secret/later", wave(1))},
			[]string{"create ConfigMap/c > ready Job/j > create Secret/later", "ready Secret/s | create Job/j"}},
		{"Helm hooks keep their order by weight, name and kind",
			[]string{doc("Job/a", preHook, mounts("b")), doc("ConfigMap/b", preHook), doc("ServiceAccount/b", preHook), doc("Job/z", preHook, weight(-1))},
			[]string{"ready Job/z > create Job/a > ready Job/a > create ServiceAccount/b > create ConfigMap/b"}},
		{"Argo CD's hooks of one wave run together",
			[]string{doc("Job/a", "argocd.argoproj.io/hook=PreSync"), doc("Job/b", "argocd.argoproj.io/hook=PreSync")},
			[]string{"create Job/a | create Job/b", "create Job/b | create Job/a"}},
		{"a claim holds up neither a later wave nor a consumer that asks",
			[]string{doc("PersistentVolumeClaim/data"), doc("Deployment/db", wave(1), after("PersistentVolumeClaim/data"), claimant), doc("Job/check", postHook)},
			[]string{"create PersistentVolumeClaim/data > create Deployment/db", "ready PersistentVolumeClaim/data | create Deployment/db", "ready PersistentVolumeClaim/data > create Job/check"}},
		{"a claim that binds at once does",
			[]string{doc("StorageClass/fast"), doc("PersistentVolumeClaim/data", "spec: {storageClassName: fast}"), doc("Deployment/db", wave(1), claimant)},
			[]string{"create StorageClass/fast > ready PersistentVolumeClaim/data > create Deployment/db"}},
		{"present asks for no readiness",
			[]string{doc("Deployment/a", "werf.io/deploy-dependency-b=state=present,name=b"), doc("Deployment/b")},
			[]string{"create Deployment/b > create Deployment/a", "ready Deployment/b | create Deployment/a"}},
		{"change groups, with a member that asks and an empty group",
			[]string{doc("Secret/a", "kapp.k14s.io/change-group=g"), doc("Secret/b", "kapp.k14s.io/change-group=g", "kapp.k14s.io/change-rule=upsert after upserting g"),
				doc("Secret/c", "kapp.k14s.io/change-rule=upsert after upserting g"), doc("Secret/d", "kapp.k14s.io/change-rule=upsert before upserting g"),
				doc("Secret/e", "kapp.k14s.io/change-rule=upsert after upserting nobody")},
			[]string{"ready Secret/d > ready Secret/a > create Secret/b > ready Secret/b > create Secret/c"}},
		{"an object that is only awaited",
			[]string{doc("ConfigMap/c", "kapp.k14s.io/exists="), doc("Deployment/api", mounts("c"))},
			[]string{"present ConfigMap/c > create Deployment/api"}},
		{"an outside object is awaited once, with its level",
			[]string{doc("Job/j", preHook), doc("Deployment/a", "x.external-dependency.werf.io/resource=secret/tls"), doc("Deployment/b", "x.external-dependency.werf.io/resource=secret/tls")},
			[]string{"ready Job/j > ready secret/tls > create Deployment/a", "ready secret/tls > create Deployment/b"}},
		{"a pre and post hook runs twice",
			[]string{doc("Job/j", "helm.sh/hook=pre-install,post-install"), doc("Secret/s")},
			[]string{"ready Job/j@pre-install > ready Secret/s > delete Job/j@post-install > gone Job/j > create Job/j@post-install"}},
		{"an ordinary resource is cleaned up after its dependants",
			[]string{doc("ConfigMap/c", "werf.io/delete-policy=succeeded"), doc("Job/j", postHook, mounts("c"))},
			[]string{"ready Job/j > cleanup-delete ConfigMap/c > cleanup-gone ConfigMap/c > deployed"}},
		{"hooks are cleaned up after their event, the account last",
			[]string{doc("ServiceAccount/z", preHook, tidy, weight(-1)), doc("Job/a", preHook, tidy, pods("a", "serviceAccountName: z")), doc("Job/b", preHook), doc("Secret/s")},
			[]string{"ready Job/b > cleanup-gone Job/a > cleanup-delete ServiceAccount/z > create Secret/s"}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) { ordered(t, newWorld(t).deploy(load(t, tt.docs...)), tt.want...) })
	}
}

func TestEdgeShowsTheMove(t *testing.T) {
	p := newWorld(t).plan(load(t, doc("Job/migrate", preHook, mounts("c")), doc("ConfigMap/c")))
	holds(t, edge(t, p, "create ConfigMap/c", "create Job/migrate").Reason, "ConfigMap shop/c moved ahead for Job shop/migrate")
	if phase := find(t, p, "create ConfigMap/c").Phase; phase != operation.PhasePre {
		t.Errorf("phase %s", phase)
	}
}

func TestFansStayLinear(t *testing.T) {
	var docs []string
	for i := range 40 {
		docs = append(docs,
			doc(fmt.Sprint("NetworkPolicy/p", i), "kapp.k14s.io/change-group=g"), binding(fmt.Sprint("b", i), "default"),
			webhook(fmt.Sprint("w", i), `{apiGroups: [""], operations: [CREATE], resources: [pods]}`),
			doc(fmt.Sprint("Deployment/d", i), pods("x", ""), "kapp.k14s.io/change-rule=upsert after upserting g"), doc(fmt.Sprint("Widget/w", i)))
	}
	w := newWorld(t)
	install := w.deploy(load(t, docs...))
	ordered(t, install, "ready NetworkPolicy/p7 > create Deployment/d9", "create RoleBinding/b7 > create Deployment/d9", "create ValidatingWebhookConfiguration/w7 > create Deployment/d9")
	for _, p := range []*plan.Plan{install, w.uninstall()} {
		if len(p.Edges) > 3*len(p.Operations) {
			t.Errorf("%s: %d edges for %d operations", p.Action, len(p.Edges), len(p.Operations))
		}
	}
}

func TestTracking(t *testing.T) {
	const nonBlocking = "werf.io/track-termination-mode=NonBlocking"
	p := newWorld(t).plan(load(t,
		doc("Deployment/free", nonBlocking), doc("Deployment/needed", nonBlocking), doc("Deployment/api", after("Deployment/needed")),
		doc("Deployment/skipped"), doc("Job/unwatched", preHook, tidy), doc("Pod/test", "helm.sh/hook=test"),
	), skipWait("deploy/skipped", "Job", "Deployment/apj"))
	same(t, labels(p, operation.TrackReadiness), []string{"ready Deployment/free", "ready Deployment/needed", "ready Deployment/api"})
	if !find(t, p, "ready Deployment/free").Background || find(t, p, "ready Deployment/needed").Background {
		t.Error("only the resource that nothing waits for is in the background")
	}
	same(t, labels(p, operation.Delete), nil)
	if slices.Contains(labels(p), "create Pod/test") {
		t.Error("a Helm test is run")
	}
	warned(t, p, "--skip-wait Deployment/apj matches nothing", "did you mean Deployment/api?")
}

func TestDeclaredMistakes(t *testing.T) {
	w := newWorld(t)
	w.refused(load(t, doc("Deployment/a", after("Deployment/b")), doc("Deployment/b", after("Deployment/a"))),
		"cycle", "Deployment shop/a waits for Deployment/b to be ready (planrun.dev/after) (app.yaml:2)", "(app.yaml:4)")
	w.refused(load(t, doc("Deployment/a", after("Deployment/b")), doc("Deployment/b", wave(1))), "cycle", "weight 1 comes after weight 0")
	w.refused(load(t, doc("Deployment/a", after("Job/j")), doc("Job/j", postHook)), "cycle", "post-install")
	w.refused(load(t, doc("Deployment/a", after("Deployment/a"))), "itself")
	w.refused(load(t, doc("Job/a", syncFail, after("Job/b")), doc("Job/b", syncFail, after("Job/a"))), "cycle")
	w.refused(load(t, doc("Deployment/a", after("Deployment/databse")), doc("Deployment/database"), doc("Secret/s", after("StatefulSet/database"))),
		"app.yaml:2: Deployment shop/a: planrun.dev/after: Deployment/databse matches nothing in the release; did you mean Deployment/database?",
		"StatefulSet/database matches nothing in the release; did you mean Deployment/database?")

	// The cycle is one although b needs no write.
	w.deploy(load(t, doc("Secret/a"), doc("Secret/b", after("Secret/a"))))
	w.refused(load(t, doc("Secret/a", "werf.io/deploy-dependency-b=state=present,name=b"), doc("Secret/b", after("Secret/a"))), "cycle")
}

func TestDeletionOrder(t *testing.T) {
	operator := []string{widgetCRD(), doc("Widget/w"), doc("Deployment/operator", pods("hook", "serviceAccountName: op")), doc("ServiceAccount/op"), doc("Role/op"), binding("op", "op")}
	tests := []struct {
		name       string
		docs, want []string
	}{
		{"an operator outlives its objects", operator,
			[]string{"gone Widget/w > delete Deployment/operator > gone Deployment/operator > delete RoleBinding/op > delete Role/op",
				"gone Deployment/operator > delete ServiceAccount/op", "gone Widget/w > delete CustomResourceDefinition/widgets.example.com"}},
		{"even one that goes before another custom object",
			[]string{widgetCRD(), doc("Widget/w"), doc("Widget/v"), doc("Gadget/cert"), doc("Gadget/issuer"), doc("Deployment/operator", after("Gadget/cert")), doc("Secret/s")},
			[]string{"gone Widget/w > gone Deployment/operator > delete Gadget/cert"}},
		{"a webhook goes before its backend",
			[]string{webhook("a", everything), doc("Service/hook", "spec: {selector: {app: hook}}"), doc("Deployment/hook", pods("hook", "")), doc("Secret/s")},
			[]string{"gone Secret/s > gone ValidatingWebhookConfiguration/a > delete Deployment/hook", "gone ValidatingWebhookConfiguration/a > delete Service/hook"}},
		{"waves and dependencies are reversed",
			[]string{doc("Secret/a"), doc("Secret/b", wave(1)), doc("Secret/c", wave(2)), doc("Secret/d", wave(2), after("Secret/c"))},
			[]string{"gone Secret/d > delete Secret/c > gone Secret/c > delete Secret/b > gone Secret/b > delete Secret/a"}},
		{"a rule about deletion beats a reversed one",
			[]string{doc("Secret/a", "kapp.k14s.io/change-group=a"), doc("Secret/b", after("Secret/a"), "kapp.k14s.io/change-rule=delete after deleting a"),
				doc("Secret/c", "werf.io/delete-dependency-b=state=absent,name=b")},
			[]string{"gone Secret/a > delete Secret/b > gone Secret/b > delete Secret/c"}},
		{"a Namespace goes after its contents, whatever its wave",
			[]string{doc("Namespace/other", wave(1)), "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: other}}"},
			[]string{"gone Secret/s > delete Namespace/other"}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			w := newWorld(t)
			w.deploy(load(t, tt.docs...))
			consent := allow("crd", "Namespace")
			ordered(t, w.uninstall(consent), tt.want...)
			ordered(t, w.plan(load(t, doc("ConfigMap/only")), consent), tt.want...)
		})
	}
}

func TestRulesThatDeleteFirst(t *testing.T) {
	w := newWorld(t)
	w.deploy(load(t, doc("Secret/a", "kapp.k14s.io/change-group=old"), doc("Secret/b", "kapp.k14s.io/change-rule=delete before upserting new"), doc("Secret/c")))
	p := w.plan(load(t, doc("Job/j", preHook), doc("Secret/new", "kapp.k14s.io/change-group=new", "kapp.k14s.io/change-rule=upsert after deleting old")))
	ordered(t, p, "ready Job/j > delete Secret/a > gone Secret/a > create Secret/new > delete Secret/c", "gone Secret/b > create Secret/new")
}

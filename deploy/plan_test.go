package deploy_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/test/scene"
	"github.com/planrun/planrun/test/testbed"
)

// shows compares a plan's changes, in any order. Each is "effect Kind/name" and,
// unless the object is new, "; path: before > after" for each field.
func (s *site) shows(p *plan.Plan, want ...string) {
	s.Helper()
	var got []string
	for _, c := range p.Changes {
		line := fmt.Sprintf("%s %s/%s", c.Effect, c.Resource.Kind, c.Resource.Name)
		if c.Unchecked {
			line += " (unchecked)"
		}
		for _, d := range c.Diff {
			switch {
			case c.Effect == plan.Created:
			case d.Hidden:
				line += fmt.Sprintf("; %s: hidden %t > %t", d.Path, d.Before != "", d.After != "")
			default:
				line += fmt.Sprintf("; %s: %s > %s", d.Path, d.Before, d.After)
			}
		}
		got = append(got, line)
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		s.Errorf("the changes (-want +got):\n%s", diff)
	}
}

func (s *site) json(p *plan.Plan) string {
	s.Helper()
	data, err := p.MarshalJSON()
	s.Must(err)
	return string(data)
}

const image = "spec.template.spec.containers[name=main].image"

func TestDiffsHoldOnlyWhatTheAuthorChanged(t *testing.T) {
	s := newSite(t)
	v1 := []string{deployment("web", 1, "image: one"), service("web", "ports: [{name: http, port: 80}]"), configMap("a", "old: x, v: one"), configMap("same", "")}
	p := s.plan(deploy.Options{}, v1...)
	s.shows(p, "create Deployment/web", "create Service/web", "create ConfigMap/a", "create ConfigMap/same")
	s.Says(s.json(p), "image: one")
	s.Omits(s.json(p), "imagePullPolicy", "clusterIP", "meta.helm.sh")
	s.Apply(v1...).Succeeds()

	s.Patch(v1[0], "{metadata: {annotations: {theirs: x}}, spec: {minReadySeconds: 1}}")
	s.Patch(v1[2], "data: {theirs: x}")
	if p = s.plan(deploy.Options{}, v1...); p.HasChanges() {
		t.Errorf("fields that others added count as changes: %+v", p.Changes)
	}
	s.shows(s.plan(deploy.Options{}, deployment("web", 1, "image: two"), service("web", "ports: [{name: http, port: 80}], selector: {app: web}"), configMap("a", "new: x, v: two"), v1[3]),
		"update Deployment/web; "+image+": one > two",
		"update Service/web; spec.selector:  > app: web",
		"update ConfigMap/a; data.new:  > x; data.old: x > ; data.v: one > two",
		"unchanged ConfigMap/same")
}

func TestPlanShowsDrift(t *testing.T) {
	s := newSite(t)
	all := []string{configMap("edited", "v: one"), configMap("thinned", "v: one, w: two"), configMap("gone", "v: one"), configMap("hook", "", "planrun.dev/hook: 'pre-install, pre-upgrade'")}
	s.Apply(all...).Succeeds()
	s.Patch(all[0], "data: {v: mine}")
	s.Patch(all[1], "data: {w: null}")
	s.Delete(all[2])
	p := s.plan(deploy.Options{}, all...)
	s.shows(p, "repair ConfigMap/edited; data.v: mine > one", "repair ConfigMap/thinned; data.w:  > two", "repair ConfigMap/gone; data:  > v: one")
	s.execute(p)
	s.holds("edited", "v:one")
	s.history(release.Deployed)
	if s.plan(deploy.Options{}, all...).HasChanges() {
		t.Error("there is drift after the repair")
	}
}

func TestPlanShowsRecreationsAndHooks(t *testing.T) {
	s := newSite(t)
	frozen := func(value string, annotations ...string) string {
		return configMap("frozen", "v: "+value, annotations...) + "\nimmutable: true"
	}
	version := func(value string) []string {
		return []string{
			frozen(value, "planrun.dev/recreate: if-immutable"), job("once", value, ""), configMap("fresh", "v: "+value, "planrun.dev/recreate: on-change"),
			job("hook", value, "", "planrun.dev/hook: 'pre-install, pre-upgrade'"),
		}
	}
	s.Apply(version("one")...).Succeeds()
	_, err := s.tryPlan(deploy.Options{}, frozen("two"))
	s.only(err, deploy.ErrInvalid, "immutable", "planrun.dev/recreate")

	p := s.plan(deploy.Options{}, version("two")...)
	s.shows(p, "recreate ConfigMap/frozen; data.v: one > two", "recreate ConfigMap/fresh; data.v: one > two",
		"recreate Job/once; "+image+": one > two", "hook Job/hook; "+image+": one > two")
	s.Says(s.json(p), "immutable", "pre-upgrade")
	s.execute(s.reloaded(p))
	s.holds("frozen", "v:two")
}

func TestPlanShowsWhatAnAdoptionDrops(t *testing.T) {
	s := newSite(t)
	s.kubectl(configMap("client", "dropped: x, v: one")+"\n---\n"+deployment("web", 0, "image: one, env: [{name: A, value: a}, {name: B, value: b}]"), "apply", "-f", "-")
	s.Cluster.Apply(t, s.Release.Namespace, configMap("server", "dropped: x, v: one"))
	s.Create(configMap("made", "other: x, v: one"))
	s.Patch(configMap("client", ""), "data: {theirs: x}")
	wanted := []string{configMap("client", "v: two"), configMap("server", "v: two"), configMap("made", "v: two"), deployment("web", 0, "image: one, env: [{name: A, value: a}]")}
	_, err := s.tryPlan(deploy.Options{}, wanted...)
	s.only(err, deploy.ErrInvalid, "--adopt")

	p := s.plan(deploy.Options{Shape: plan.Shape{Adopt: true}}, wanted...)
	s.shows(p, "adopt ConfigMap/client; data.dropped: x > ; data.v: one > two", "adopt ConfigMap/server; data.dropped: x > ; data.v: one > two",
		"adopt ConfigMap/made; data.v: one > two", "adopt Deployment/web; spec.template.spec.containers[name=main].env[name=B]: name: B\nvalue: b > ")
	s.execute(s.reloaded(p))
	s.holds("client", "theirs:x v:two")
	s.holds("server", "v:two")
	s.holds("made", "other:x v:two")
}

func TestPlanShowsWhatOtherToolsWrote(t *testing.T) {
	for _, tool := range []string{"create --field-manager=kapp", "apply --server-side --field-manager=kustomize-controller"} {
		t.Run(tool, func(t *testing.T) {
			s := newSite(t)
			old := []string{configMap("a", "dropped: x, v: one"), deployment("web", 0, "image: app, ports: [{containerPort: 80}, {containerPort: 81}]")}
			s.kubectl(strings.Join(old, "\n---\n"), append(strings.Fields(tool), "-f", "-")...)
			p := s.plan(deploy.Options{Shape: plan.Shape{Adopt: true}}, configMap("a", "v: one"), deployment("web", 0, "image: app, ports: [{containerPort: 80}]"))
			s.shows(p, "adopt ConfigMap/a; data.dropped: x > ", "adopt Deployment/web; spec.template.spec.containers[name=main].ports: "+
				"- containerPort: 80\n  protocol: TCP\n- containerPort: 81\n  protocol: TCP > - containerPort: 80\n  protocol: TCP")
			s.execute(p)
			s.holds("a", "v:one")
			s.Omits(s.kubectl("", "get", "deployment/web", "-o", "jsonpath={.spec}"), ":81")
		})
	}
}

func TestPlanShowsDeletesAndWhatIsKept(t *testing.T) {
	s := newSite(t)
	claim := scene.Manifest("v1", "PersistentVolumeClaim", "data", "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}", `planrun.dev/wait: "false"`)
	stays, old, kept := configMap("stays", ""), configMap("old", ""), configMap("kept", "", `planrun.dev/keep: "true"`)
	s.Apply(stays, old, kept, claim).Succeeds()
	s.shows(s.plan(deploy.Options{Shape: plan.Shape{AllowDelete: s.Selectors("pvc/data")}}, stays),
		"unchanged ConfigMap/stays", "delete ConfigMap/old", "keep ConfigMap/kept", "delete PersistentVolumeClaim/data")
	p := s.plan(deploy.Options{}, stays)
	s.shows(p, "unchanged ConfigMap/stays", "delete ConfigMap/old", "keep ConfigMap/kept", "keep PersistentVolumeClaim/data")
	if result := s.execute(s.reloaded(p)); len(result.Kept) != 2 || s.Exists(old) || !s.Exists(kept) || !s.Exists(claim) {
		t.Errorf("the run did not do as shown; it kept %+v", result.Kept)
	}
}

func TestPlanHidesSecrets(t *testing.T) {
	s := newSite(t)
	version := func(v, more string) []string {
		return []string{
			secret("login", "password: hush-password-"+v+", same: hush-same, "+more),
			configMap("paths", "open: "+v+", token: hush-token-"+v, "planrun.dev/sensitive-paths: data.token"),
			configMap("whole", "v: hush-whole-"+v, `planrun.dev/sensitive: "true"`),
		}
	}
	hidden := func(p *plan.Plan) *plan.Plan {
		t.Helper()
		s.Omits(s.json(p), "hush", "aHVza")
		return p
	}
	s.execute(hidden(s.plan(deploy.Options{}, version("one", "old: hush-old")...)))
	s.shows(hidden(s.plan(deploy.Options{}, version("two", "new: hush-new")...)),
		"update Secret/login; data.new: hidden false > true; data.old: hidden true > false; data.password: hidden true > true",
		"update ConfigMap/paths; data.open: one > two; data.token: hidden true > true",
		"update ConfigMap/whole; data.v: hidden true > true")

	// What the cluster holds stays hidden when the same change takes the annotation off.
	hidden(s.plan(deploy.Options{}, configMap("paths", "open: one"), configMap("whole", "")))
	// kubectl keeps a copy of all that it applies in an annotation.
	s.kubectl(secret("theirs", "password: hush-theirs"), "apply", "-f", "-")
	hidden(s.plan(deploy.Options{Shape: plan.Shape{Adopt: true}}, secret("theirs", "password: hush-ours")))

	_, err := s.tryPlan(deploy.Options{}, scene.Manifest("v1", "Secret", "bad", "type: kubernetes.io/dockerconfigjson\nstringData: {.dockerconfigjson: hush-not-json}"))
	s.only(err, deploy.ErrInvalid)
	s.Omits(err.Error(), "hush", "aHVza")
}

func TestWhatNeedsAnEarlierStepIsUnchecked(t *testing.T) {
	s := newSite(t)
	ns, group := s.Cluster.NamespaceName(t), testbed.Unique("plan")+".test"
	crd := scene.Manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets."+group, "spec: {group: "+group+
		", scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}")
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		s.Must(s.Cluster.Command(ctx, "kubectl", "delete", "crd", "widgets."+group, "--ignore-not-found", "--wait=false").Run())
	})
	p := s.plan(deploy.Options{}, crd, scene.Manifest(group+"/v1", "Widget", "w", ""), scene.Manifest("v1", "Namespace", ns, ""),
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: there, namespace: "+ns+"}}", configMap("here", ""),
		scene.Manifest("v1", "ServiceAccount", "robot", ""),
		scene.Manifest("v1", "Pod", "p", "spec: {serviceAccountName: robot, restartPolicy: Never, containers: [{name: main, image: app}]}", `planrun.dev/wait: "false"`))
	s.shows(p, "create CustomResourceDefinition/widgets."+group, "create Widget/w (unchecked)", "create Namespace/"+ns,
		"create ConfigMap/there (unchecked)", "create ConfigMap/here", "create ServiceAccount/robot", "create Pod/p (unchecked)")
	s.execute(s.reloaded(p))
}

func TestEveryRefusalIsListedAndNothingWritten(t *testing.T) {
	s := newSite(t)
	documents := []string{
		configMap("good", ""), service("port", "ports: [{port: 99999}]"), deployment("typo", 1, "image: app, imagePullPolicyy: Always"),
		service("type", "type: Inside"),
	}
	_, planErr := s.tryPlan(deploy.Options{}, documents...)
	var applyErr error
	s.readOnly(func() { _, applyErr = s.apply(deploy.Options{Validate: true}, documents...) })
	for _, err := range []error{planErr, applyErr} {
		s.only(err, deploy.ErrInvalid)
		problems, _ := errors.AsType[resource.Problems](err)
		want := map[string][]string{"port": {"app.yaml:6:", "99999"}, "typo": {"app.yaml:11:", "imagePullPolicyy"}, "type": {"app.yaml:16:", "Inside"}}
		if len(problems) != len(want) {
			t.Fatalf("want %d problems, got:\n%v", len(want), err)
		}
		for _, problem := range problems {
			s.Says(problem.String(), want[problem.Object.Name]...)
		}
	}

	// Without validation an unknown field is refused too, only later.
	_, err := s.apply(deploy.Options{}, documents[2])
	s.only(err, deploy.ErrFailed, "imagePullPolicyy")
}

func TestAPlanCreatesTheNamespace(t *testing.T) {
	s := newSite(t)
	s.Release.Namespace = s.Cluster.NamespaceName(t)
	_, err := s.tryPlan(deploy.Options{}, configMap("a", "v: one"))
	s.only(err, deploy.ErrInvalid, "--create-namespace")
	p := s.plan(deploy.Options{Shape: plan.Shape{CreateNamespace: true}}, configMap("a", "v: one"))
	s.shows(p, "create ConfigMap/a (unchecked)")
	s.execute(s.reloaded(p))
	s.holds("a", "v:one")

	// The release's own Namespace may be among its manifests instead.
	s.Release.Namespace = s.Cluster.NamespaceName(t)
	s.execute(s.reloaded(s.plan(deploy.Options{}, scene.Manifest("v1", "Namespace", s.Release.Namespace, "", "team: shop"), configMap("a", "v: two"))))
	s.holds("a", "v:two")
	if team := s.kubectl("", "get", "namespace", s.Release.Namespace, "-o", "jsonpath={.metadata.annotations.team}"); strings.TrimSpace(team) != "shop" {
		t.Errorf("the Namespace's annotation is %q", team)
	}
}

package stacks_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/planrun/planrun/test/proxy"
)

func TestLifeOfAStack(t *testing.T) {
	s := newSite(t)
	s.chart("app", configMap("{{ .Release.Name }}", "{{ .Values.v }} {{ .Values.w }} {{ .Values.auth.password | len }}"))
	s.write("app/values.yaml", "v: default\nw: default\nauth: {password: ''}")
	s.write("values/api.yaml", "v: file\nw: file")
	s.write("db.yaml", deployment("db", "1s", ""))
	s.stack("{name: api, chart: app, values: [values/api.yaml, {w: yes}], setFromEnv: {auth.password: KUBECONFIG}, needs: [db]}", plain("db"))

	s.says(s.reads(3, "plan", "--exit-code", "-o", "markdown"), "ConfigMap", "Deployment")
	s.says(s.reads(0, "status"), "not installed")
	report := s.path("run.html")
	s.says(s.run(0, "apply", "--report", report), "2 deployed")
	s.equal(s.get("cm/api", ".data.v"), fmt.Sprint("file true ", len(s.proxy.Kubeconfig)))
	s.inOrder("", "secrets/planrun.stack.test", "deployments/db", "secrets/sh.helm.release.v1.api.v1", "configmaps/api")
	s.says(s.cluster.Helm(t, "list", "-n", s.ns), "app-1.0.0", "db")
	page, err := os.ReadFile(report)
	s.must(err)
	s.says(string(page), "api", "db")

	s.says(s.reads(0, "apply"), "2 unchanged")
	s.reads(0, "plan", "--exit-code")
	s.says(s.reads(0, "status"), "deployed", "1/1")

	// The file is the whole truth: the values that leave it are not kept.
	s.stack("{name: api, chart: ./app, needs: [db]}", plain("db"))
	lines := strings.Split(strings.TrimSpace(s.run(0, "apply", "-o", "json")), "\n")
	s.equal(s.get("cm/api", ".data.v"), "default default 0")
	s.equal(s.revisions(), "api:1:superseded api:2:deployed db:1:deployed")
	var result struct{ Releases []struct{ Outcome string } }
	s.must(json.Unmarshal([]byte(lines[len(lines)-1]), &result))
	s.equal(fmt.Sprint(result.Releases), "[{unchanged} {deployed}]")
	s.says(strings.Join(lines, "\n"), `"target":{"namespace":"$NS","release":"api"}`)

	s.must(os.RemoveAll(s.path("app")))
	s.reads(0, "uninstall", "--dry-run")
	s.run(0, "uninstall")
	s.inOrder("delete", "configmaps/api", "deployments/db", "secrets/planrun.stack.test")
	s.equal(s.get("secrets,leases,deployments", ".items[*].metadata.name"), "")
	s.says(s.reads(0, "uninstall", "--confirm"), "no releases")
}

func TestSlowReleaseHoldsUpOnlyItsDependants(t *testing.T) {
	s := newSite(t)
	s.write("slow.yaml", held("slow", "1"))
	for _, name := range []string{"late", "a", "b", "c"} {
		s.write(name+".yaml", configMap(name, "1"))
	}
	s.stack(plain("slow"), plain("late", "needs: [slow]"), plain("a"), plain("b", "needs: [a]"), plain("c", "needs: [b]"))
	wait, _ := s.start("stack", "apply", s.path("stack.yaml"))
	s.await("c:1:deployed slow:1:pending-install")
	s.open()
	wait(0)
	s.inOrder("", "configmaps/c", "configmaps/slow", "secrets/sh.helm.release.v1.late.v1")
}

func TestEdgesAreInferredBetweenReleases(t *testing.T) {
	s := newSite(t)
	other, made := s.cluster.NamespaceName(t), s.cluster.NamespaceName(t)
	namespace := object("v1", "Namespace", other, "")
	s.write("user.yaml", namespace, object("$NS.example.com/v1", "Gadget", "g", ""), deployment("web", "0s", "serviceAccountName: runner"))
	s.write("base.yaml", namespace, s.crd("Gadget", "Cluster"), strings.Replace(object("v1", "ServiceAccount", "runner", ""), "{", "{namespace: "+other+", ", 1))
	s.write("guest.yaml", configMap("guest", "1"))
	s.write("host.yaml", configMap("host", "1"))
	s.chart("operator", configMap("{{ .Release.Name }}", `{{ .Capabilities.APIVersions.Has "$NS.example.com/v1/Gadget" }}`))
	s.write("operator/crds/widget.yaml", s.crd("Widget", "Namespaced"))
	s.stack(plain("user", "namespace: "+other), plain("guest", "namespace: "+made), plain("base"), plain("host", "namespace: "+made, "createNamespace: true"),
		"{name: one, chart: operator, needs: [base]}", "{name: two, chart: operator, needs: [one]}")

	s.says(s.reads(0, "graph"), "Gadget", "inferred")
	s.says(s.reads(0, "plan"), "Gadget g")
	s.run(0, "apply", "--validate")
	s.inOrder("", "customresourcedefinitions/gadgets."+s.ns+".example.com", "gadgets/g")
	s.inOrder("", "serviceaccounts/runner", "deployments/web")
	s.equal(s.get("cm/one", ".data.v")+" "+s.get("cm/two", ".data.v"), "true true")
	s.says(s.reads(0, "apply"), "6 unchanged")

	s.run(0, "uninstall")
	s.inOrder("delete", "deployments/web", "serviceaccounts/runner")
}

func TestBadInputAnywhereWritesNothing(t *testing.T) {
	s := newSite(t)
	s.write("first.yaml", configMap("first", "1"))
	s.cluster.Apply(t, s.ns, configMap("theirs", "1"))
	s.chart("broken", `{{ lookup "v1" "Secret" .Release.Namespace .Release.Name | len }}{{ required "give a password" .Values.password }}`)
	last := plain("last", "needs: [first]")
	for _, c := range []struct{ manifest, entry, want string }{
		{configMap("first", "1"), last, `is in release "last", and in release "first" too`},
		{configMap("theirs", "2"), last, "in release last: exists, and it belongs to no release"},
		{object("apps/v1", "Deploymnt", "x", ""), last, "Deploymnt"},
		{"kind: [", last, "last.yaml:"},
		{configMap("x", "1"), plain("last", "namespace: $NS-missing"), "does not exist"},
		{"", "{name: last, chart: broken, needs: [first]}", "give a password"},
		{"", "{name: last, chart: broken, setFromEnv: {password: NO_SUCH_VARIABLE}}", "stack.yaml:7: release last: setFromEnv: the environment variable NO_SUCH_VARIABLE is not set"},
	} {
		s.write("last.yaml", c.manifest)
		s.stack(plain("first"), c.entry)
		s.says(s.reads(2, "apply"), c.want)
	}

	s.write("first.yaml", object("$NS.example.com/v1", "Gadget", "g", ""))
	s.write("last.yaml", s.crd("Gadget", "Namespaced"))
	s.stack(plain("first"), last)
	s.says(s.reads(2, "apply"), "cycle", "last needs first", "is of a kind defined by")
}

func TestChartIsPlannedAgainAfterWhatItLooksUp(t *testing.T) {
	s := newSite(t)
	const found = `(lookup "v1" "ConfigMap" .Release.Namespace "db")`
	s.write("db.yaml", configMap("db", "one"))
	s.write("web.yaml", configMap("web", "1"))
	s.chart("strict", configMap("strict", "{{ "+found+".data.v }}"), object("v1", "Secret", "strict", "stringData: {key: '{{ randAlphaNum 20 }}'}"))
	s.chart("lenient", "{{ with "+found+" }}\n"+configMap("lenient", "{{ .data.v }}")+"\n{{ end }}", configMap("always", "1"))
	s.stack(plain("db"), "{name: strict, chart: strict, needs: [db]}", "{name: lenient, chart: lenient, needs: [db]}", plain("web", "needs: [strict]"))

	s.says(s.reads(0, "graph"), "drawn empty")
	s.says(s.reads(0, "plan"), "strict: this plan is provisional", "lenient: this plan is provisional")
	s.says(s.run(0, "apply"), "created   strict: ConfigMap $NS/strict", "done      release strict", "done      release db", "done      release web")
	s.equal(s.get("cm/strict", ".data.v")+s.get("cm/lenient", ".data.v"), "oneone")
	s.inOrder("", "configmaps/strict", "configmaps/web")
	if out := s.reads(0, "plan", "--exit-code"); strings.Contains(out, "provisional") {
		t.Errorf("nothing changes, and yet:\n%s", out)
	}

	// A saved plan goes on if the charts render as they did, and needs no file for that.
	saved := s.path("stack.plan")
	s.write("db.yaml", configMap("db", "one"), configMap("unrelated", "1"))
	s.says(s.reads(0, "plan", "--out", saved), "provisional")
	s.must(os.Rename(s.path("strict"), s.path("away")))
	s.planrun(0, "apply", "--plan", saved)
	s.must(os.Rename(s.path("away"), s.path("strict")))
	s.says(s.planrun(4, "stack", "apply", "--plan", saved), "stale")

	s.write("db.yaml", configMap("db", "two"))
	s.write("web.yaml", configMap("web", "2"))
	s.reads(0, "plan", "--out", saved)
	s.says(s.run(4, "apply", "--plan", saved), "provisional", "releases not started: web")
	s.equal(s.get("cm/db", ".data.v")+s.get("cm/strict", ".data.v")+s.get("cm/web", ".data.v"), "twoone1")
	s.run(0, "apply")
	s.equal(s.get("cm/strict", ".data.v")+s.get("cm/lenient", ".data.v")+s.get("cm/web", ".data.v"), "twotwo2")
}

func TestPartOfAStack(t *testing.T) {
	s := newSite(t)
	write := func(value string) {
		for _, name := range []string{"db", "api", "web"} {
			s.write(name+".yaml", configMap(name, value))
		}
	}
	write("1")
	s.stack(plain("db"), plain("api", "needs: [db]"), plain("web", "needs: [api]"), "{name: other, chart: ./missing}")
	s.says(s.reads(2, "apply", "--release", "api"), "add --release db")
	s.says(s.reads(2, "apply", "--release", "apii"), "did you mean api?")
	s.run(0, "apply", "--release", "api", "--release", "db")
	write("2")
	s.run(0, "apply", "--release", "api", "--prune-releases")
	s.equal(s.revisions(), "api:1:superseded api:2:deployed db:1:deployed")

	// What the release that cannot be read may want is pruned only by a run that can read it.
	s.write("api.yaml", configMap("renamed", "1"))
	s.says(s.run(0, "apply", "--release", "api"), `kept ConfigMap $NS/api: it may be moving to release "other"`)
	s.stack(plain("db"), plain("api", "needs: [db]"))
	s.run(0, "apply")
	s.equal(s.get("cm/api", ".metadata.name"), "")
	s.run(0, "uninstall", "--release", "api")
	s.equal(s.revisions(), "db:1:superseded db:2:deployed")
}

func TestWatchesAndDiscoveryAreShared(t *testing.T) {
	s := newSite(t)
	s.chart("app", deployment("{{ .Release.Name }}", "0s", ""), configMap("{{ .Release.Name }}", "{{ .Capabilities.KubeVersion }}"))
	var releases []string
	for i := range 8 {
		releases = append(releases, fmt.Sprintf("{name: r%d, chart: app}", i))
	}
	s.stack(releases...)
	s.run(0, "apply")
	// A watch is opened again when the server ends it, but never twice at a time.
	distinct := map[string]map[string]bool{}
	for _, r := range s.proxy.Requests().Where(proxy.Match{Verb: "watch"}) {
		if distinct[r.Resource] == nil {
			distinct[r.Resource] = map[string]bool{}
		}
		distinct[r.Resource][r.Query.Get("labelSelector")] = true
	}
	first := s.proxy.Requests().Where(proxy.Match{Verb: "watch", Resource: "deployments"})
	if len(distinct["pods"]) != 1 || len(first) == 0 || len(first) > 1 && first[1].Arrived.Sub(first[0].Arrived).Seconds() < 5 {
		t.Errorf("the watches are not shared:\n%s", s.proxy.Requests().Where(proxy.Match{Verb: "watch"}))
	}
	if discovery := s.proxy.Requests().Where(proxy.Match{Verb: proxy.Discover}); len(discovery) >= len(releases) {
		t.Errorf("discovery is not shared:\n%s", discovery)
	}
}

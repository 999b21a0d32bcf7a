package stacks_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/planrun/planrun/test/proxy"
	"github.com/planrun/planrun/test/testbed"
)

func TestMovedObjectKeepsItsUID(t *testing.T) {
	s := newSite(t)
	const owner = `.metadata.annotations.meta\.helm\.sh/release-name`
	place := func(in string) {
		for _, name := range []string{"a", "b", "c"} {
			s.write(name+".yaml", configMap(name, "1"))
		}
		s.write(in+".yaml", configMap(in, "1"), configMap("moves", "1"))
	}
	place("a")
	s.stack(plain("a"), plain("b", "needs: [a]"))
	s.run(0, "apply")
	uid := s.get("cm/moves", ".metadata.uid")
	stays := func(in string) {
		t.Helper()
		s.equal(s.get("cm/moves", ".metadata.uid")+" "+s.get("cm/moves", owner), uid+" "+in)
	}

	place("b")
	s.says(s.reads(0, "plan"), `moves to release "b"`, `moves from release "a"`)
	s.run(0, "apply")
	stays("b")
	s.reads(0, "apply")

	// Against the order, and one release at a time.
	place("a")
	s.run(0, "apply", "--release", "b")
	stays("b")
	s.run(0, "apply", "--release", "a")
	stays("a")

	// Out of a release that leaves the file.
	place("c")
	s.stack(plain("b"), plain("c"))
	s.run(0, "apply", "--prune-releases")
	stays("c")
	s.equal(s.get("cm/a", ".metadata.name"), "")
}

func TestDepartedReleaseGoesOnlyWhenAsked(t *testing.T) {
	s := newSite(t)
	for _, name := range []string{"stays", "db", "api", "last"} {
		s.write(name+".yaml", configMap(name, "1"))
	}
	s.stack(plain("stays"), plain("db"), plain("api", "needs: [db]"), plain("last"))
	s.run(0, "apply")

	s.stack(plain("stays"), plain("last"))
	s.says(s.reads(0, "apply"), "release db, in namespace $NS, is no longer in the stack file", "release api,", "--prune-releases")
	s.says(s.reads(0, "status"), "no longer in the stack file")
	s.reads(3, "plan", "--prune-releases", "--exit-code")
	s.write("stays.yaml", failingJob("broken"))
	s.run(1, "apply", "--prune-releases")
	s.says(s.revisions(), "api:1:deployed db:1:deployed")
	s.write("stays.yaml", configMap("stays", "1"))
	s.proxy.ResetRequests()
	s.says(s.run(0, "apply", "--prune-releases"), "2 uninstalled")
	s.inOrder("delete", "configmaps/api", "configmaps/db")
	if out := s.reads(0, "apply"); strings.Contains(out, "no longer") {
		t.Errorf("the pruned releases are still reported:\n%s", out)
	}

	s.stack(plain("stays"))
	s.run(0, "uninstall")
	s.equal(s.get("secrets,leases", ".items[*].metadata.name")+s.get("cm/last", ".metadata.name"), "")
}

func TestStackInANamespaceOfItsOwnMaking(t *testing.T) {
	s := newSite(t)
	s.ns = s.cluster.NamespaceName(t)
	s.write("base.yaml", object("v1", "Namespace", "$NS", ""))
	s.write("app.yaml", configMap("app", "1"))
	s.stack(plain("app"))
	s.says(s.reads(2, "apply"), "does not exist")
	s.stack(plain("app"), plain("base", "allowDelete: [namespace/$NS]"))
	s.run(0, "apply")
	s.equal(s.revisions(), "app:1:deployed base:1:deployed")
	s.reads(0, "apply")
	s.run(0, "uninstall")
	s.equal(s.get("namespace/"+s.ns, ".metadata.name"), "")
}

func TestClusterPicksItsOwnVersion(t *testing.T) {
	s := newSite(t)
	repository := httptest.NewServer(http.FileServer(http.Dir(s.path("repository"))))
	defer repository.Close()
	s.chart("app", configMap("v{{ .Chart.Version }}", "1"))
	for _, version := range []string{"1.9.0", "1.10.0", "2.0.0"} {
		s.cluster.Helm(t, "package", s.path("app"), "--version", version, "--destination", s.path("repository"))
	}
	s.cluster.Helm(t, "repo", "index", s.path("repository"))
	s.write("stack.yaml", stackFile("test", "{name: app, chart: app, repo: '"+repository.URL+"', version: 1.10}")+
		"\nclusters: [{name: staging, context: a}, {name: prod, context: b, releases: {app: {version: 1.9.0}}}]")
	s.says(s.run(0, "graph", "--to", "staging"), "ConfigMap v1.10.0")
	s.says(s.run(0, "graph", "--to", "prod"), "ConfigMap v1.9.0")
}

func TestTwoClusters(t *testing.T) {
	s := newSite(t)
	second := testbed.Private(t, testbed.Bare)
	second.Kubectl(t, "create", "namespace", s.ns)
	prod := &site{T: t, cluster: second, proxy: proxy.Start(t, second, proxy.Options{}), ns: s.ns}
	config := clientcmdapi.NewConfig()
	for name, p := range map[string]*proxy.Proxy{"staging": s.proxy, "prod": prod.proxy, "alias": s.proxy} {
		own, err := clientcmd.LoadFromFile(p.Kubeconfig)
		s.must(err)
		context := own.Contexts[own.CurrentContext]
		config.Clusters[name], config.AuthInfos[name] = own.Clusters[context.Cluster], own.AuthInfos[context.AuthInfo]
		config.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	}
	both := "--kubeconfig=" + filepath.Join(s.dir, "kubeconfig")
	s.must(clientcmd.WriteToFile(*config, s.path("kubeconfig")))

	s.chart("app", configMap("{{ .Release.Name }}", "{{ .Values.v }}{{ .Values.w }}"), "{{ if .Values.broken }}\n"+failingJob("migrate")+"\n{{ end }}")
	s.write("debug.yaml", configMap("debug", "1"))
	file := func(values, context, differs string) {
		s.write("stack.yaml", stackFile("test", "{name: db, chart: app, values: [{v: db}]}", plain("debug", "needs: [db]"), "{name: api, chart: app, needs: [debug], values: ["+values+"]}")+
			fmt.Sprintf("\nclusters:\n- {name: prod, context: %s, needs: [staging], releases: {debug: {enabled: false}, api: {values: [%s]}}}\n- {name: staging, context: staging}", context, differs))
	}
	untouched := func() {
		t.Helper()
		if writes := prod.proxy.Requests().Where(proxy.Match{Verb: proxy.Write}); len(writes) > 0 {
			t.Errorf("production was written to:\n%s", writes)
		}
	}

	file("{v: 1}", "prdo", "{w: p}")
	s.says(s.reads(2, "apply", both), "stack.yaml:10", `no context "prdo"`)
	file("{v: 1}", "alias", "{w: p}")
	s.says(s.reads(2, "apply", both), "are the same cluster")
	file("{v: 1}", "prod", "missing.yaml")
	s.says(s.reads(2, "apply", both), "missing.yaml")
	file("{v: 1, broken: true}", "prod", "{w: p}")
	s.says(s.run(1, "apply", both), "release staging/api", "prod/db")
	untouched()

	file("{v: 1}", "prod", "{w: p}")
	s.run(0, "apply", both, "--to", "staging")
	untouched()
	saved := s.path("stack.plan")
	s.says(s.run(0, "plan", both, "--out", saved), "on prod")
	s.planrun(0, "stack", "apply", both, "--plan", saved)
	s.equal(s.get("cm/api", ".data.v")+" "+prod.get("cm/api", ".data.v"), "1 1p")
	s.equal(prod.revisions(), "api:1:deployed db:1:deployed")
	prod.inOrder("", "configmaps/db", "secrets/sh.helm.release.v1.api.v1")
	s.says(s.run(0, "status", both), "staging", "prod")

	s.proxy.ResetRequests()
	prod.proxy.ResetRequests()
	s.run(0, "uninstall", both)
	deletes := proxy.Match{Verb: "delete", Resource: "configmaps"}
	if early, late := prod.proxy.Requests().Where(deletes), s.proxy.Requests().Where(deletes); late[0].Arrived.Before(early[len(early)-1].Arrived) {
		t.Error("staging was uninstalled before production")
	}
	s.equal(s.get("secrets,leases", ".items[*].metadata.name")+prod.get("secrets,leases", ".items[*].metadata.name"), "")
}

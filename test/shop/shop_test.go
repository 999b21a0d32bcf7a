// Package shop_test deploys the example shop as the demo does, under the invariant checker.
package shop_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/test/invariant"
	"github.com/planrun/planrun/test/proxy"
	"github.com/planrun/planrun/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestInstallThenABrokenUpgrade(t *testing.T) {
	c := testbed.Shared(t)
	ns := c.Namespace(t)
	p := proxy.Start(t, c, proxy.Options{})
	check := invariant.Watch(t, c, ns, "shop").Through(p)
	database, migrate := resource.ID{Kind: "StatefulSet", Name: "database"}, resource.ID{Kind: "Job", Name: "migrate"}
	api, web := resource.ID{Kind: "Deployment", Name: "api"}, resource.ID{Kind: "Deployment", Name: "web"}
	apply := func(version string, code int, outcome invariant.Outcome) {
		t.Helper()
		run := check.Begin(invariant.Intent{
			Wanted: []resource.ID{database, api, web},
			After:  map[resource.ID][]resource.ID{migrate: {database}, api: {migrate}, web: {api}},
		})
		out := p.Run(t, "", testbed.Binary(t), "apply", filepath.Join(testbed.Root(t), "examples", "shop", version), "-r", "shop", "-n", ns)
		if out.Code != code {
			t.Fatalf("apply %s: exit code %d\n%s%s", version, out.Code, out.Stdout, out.Stderr)
		}
		run.End(outcome)
	}

	lost := p.Inject(proxy.Rule{Match: proxy.Match{Verb: proxy.Write, Name: "api"}, Fault: proxy.LostReply, Times: 1})
	apply("v1", 0, invariant.Succeeded)
	if lost.Hits() != 1 {
		t.Error("no reply was lost")
	}
	// Without its id on each write, the checker could not tell one run from another.
	if anonymous := p.Requests().Where(proxy.Match{If: func(r proxy.Request) bool { return r.Writes() && r.Run == "" }}); len(anonymous) > 0 {
		t.Errorf("writes without a run id:\n%s", anonymous)
	}

	apply("v2-broken", 1, invariant.Failed)
	left := c.Kubectl(t, "-n", ns, "get", "jobs,deployments", "-o", "jsonpath={range .items[*]}{.metadata.name}={.spec.template.metadata.labels.version} {end}")
	if strings.TrimSpace(left) != "api=v1 web=v1" {
		t.Errorf("after the failure: %s", left)
	}
}

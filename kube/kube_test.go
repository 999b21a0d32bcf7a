package kube_test

import (
	"testing"

	"github.com/planrun/planrun/test/example"
	"github.com/planrun/planrun/test/proxy"
	"github.com/planrun/planrun/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestExample(t *testing.T) {
	c := testbed.Shared(t)
	ns, p := c.Namespace(t), proxy.Start(t, c, proxy.Options{})
	c.Kubectl(t, "-n", ns, "create", "configmap", "settings")
	example.Check(t, p.Cluster, ns, Example, "adopt settings\ncreate login\n")
	if writes := p.Requests().Where(proxy.Match{Verb: proxy.Write}); len(writes) > 0 {
		t.Errorf("observing wrote:\n%s", writes)
	}
}

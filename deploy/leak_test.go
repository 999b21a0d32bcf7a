package deploy_test

import (
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/test/proxy"
	"github.com/planrun/planrun/test/testbed"
)

// This test is not parallel: it looks at the whole process.
func TestADeployerHoldsNothingOfFinishedRuns(t *testing.T) {
	const releases, rounds = 50, 20
	c := testbed.Shared(t)
	ns, p := c.Namespace(t), proxy.Start(t, c, proxy.Options{})
	// One release in five has a workload, and so needs watches even if nothing has changed.
	resources := make([][]resource.Resource, releases)
	for i := range resources {
		name := fmt.Sprint("app-", i)
		manifests := configMap(name, "filler: "+strings.Repeat("x", 8<<10))
		if i%5 == 0 {
			manifests += "\n---\n" + deployment(name, 1, "image: app")
		}
		set, err := resource.Read("app.yaml", strings.NewReader(manifests))
		if err != nil {
			t.Fatal(err)
		}
		resources[i] = set.Resources
	}
	applyAll := func(d *deploy.Deployer, times int, changed bool) {
		t.Helper()
		var group errgroup.Group
		for i := range releases {
			group.Go(func() error {
				for range times {
					rel := deploy.Release{Name: fmt.Sprint("app-", i), Namespace: ns}
					result, err := d.Apply(t.Context(), rel, resources[i], deploy.Options{OnEvent: func(deploy.Event) {}})
					if err != nil {
						return err
					}
					if result.Changed != changed || result.Release.Revision != 1 || result.Release.Name != rel.Name {
						return fmt.Errorf("%s: got %+v, changed: %t", rel.Name, result.Release, result.Changed)
					}
				}
				return nil
			})
		}
		if err := group.Wait(); err != nil {
			t.Fatal(err)
		}
		testbed.Eventually(t, noGoroutinesOfOurs)
	}
	connect := func(c *testbed.Cluster) *deploy.Deployer {
		d, err := deploy.New(c.Config(), deploy.Config{})
		if err == nil {
			// One handshake first: on a busy machine, fifty at once outlast the limit on a first reply.
			_, err = d.List(t.Context(), ns)
		}
		if err != nil {
			t.Fatal(err)
		}
		return d
	}

	proxied := connect(p.Cluster)
	applyAll(proxied, 1, true)
	applyAll(proxied, 1, false)
	testbed.Eventually(t, func() error {
		if opened := len(p.Requests().Where(proxy.Match{Verb: "watch"})); opened == 0 || p.OpenWatches() > 0 {
			return fmt.Errorf("%d of %d watches are open", p.OpenWatches(), opened)
		}
		return nil
	})

	// The proxy's log grows with each request, so the heap is measured without it.
	direct := connect(c)
	applyAll(direct, 1, false)
	heap, goroutines := liveHeap(), runtime.NumGoroutine()
	applyAll(direct, rounds, false)
	testbed.Eventually(t, func() error {
		// A run's manifests alone are 8 KiB; the margins are for connections.
		grown, more := liveHeap()-heap, runtime.NumGoroutine()-goroutines
		if grown > releases*rounds<<10 || more > 10 {
			return fmt.Errorf("the heap grew by %d bytes, and there are %d more goroutines", grown, more)
		}
		t.Logf("after %d runs the heap grew by %d bytes, and there are %d more goroutines", releases*rounds, grown, more)
		return nil
	})
	runtime.KeepAlive([]*deploy.Deployer{proxied, direct})
	runtime.KeepAlive(resources)
}

func liveHeap() int {
	// The second collection empties the pools.
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

var ourFrame = regexp.MustCompile(`planrun/(deploy\.|executor\.|internal/kube/)`)

func noGoroutinesOfOurs() error {
	stacks := make([]byte, 4<<20)
	for stack := range strings.SplitSeq(string(stacks[:runtime.Stack(stacks, true)]), "\n\n") {
		if ourFrame.MatchString(stack) {
			return fmt.Errorf("a goroutine outlived its run:\n%s", stack)
		}
	}
	return nil
}

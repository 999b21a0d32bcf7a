// Package testbed gives tests a real API server: a throw-away cluster started by
// hack/testbed/cluster, never the one in the caller's kubeconfig.
//
//	func TestMain(m *testing.M) { testbed.Main(m) }
//
//	func TestDeploy(t *testing.T) {
//		t.Parallel()
//		c := testbed.Shared(t) // skips the test under -short
//		ns := c.Namespace(t)   // fresh; dumped if the test fails, then deleted
//		deployer, err := deploy.New(c.Config(), deploy.Config{})
//		...
//		c.Kubectl(t, "-n", ns, "get", "deployments")
//	}
//
// [Shared] starts a [Sim] cluster on first use, and [Main] stops it. If the
// variable PLANRUN_TESTBED names the directory of a running one, as it does under
// make test, all packages use that instead. Other tests run beside yours there,
// so give cluster-scoped objects names from [Unique], and limit webhooks to your
// namespace. A test that disturbs the whole cluster takes a [Private] one.
//
// On the simulated node any image runs. The pod annotation "testbed/after: 3s"
// delays a pod's readiness or end; "testbed/outcome" is "fail" for a pod that
// exits 1 or crash-loops, and "hang" for one that stays pending.
//
// Package proxy, below this one, injects faults and counts requests; package
// invariant watches a release from outside.
package testbed

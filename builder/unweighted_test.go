package builder_test

import "testing"

func TestWerfDependencyFreesAnObjectFromWeights(t *testing.T) {
	p := newWorld(t).plan(load(t,
		doc("Secret/light", "werf.io/weight=-5"),
		doc("Secret/plain"),
		doc("Secret/heavy", "werf.io/weight=5"),
		doc("Secret/heaviest", "werf.io/weight=9"),
		doc("Secret/late", "werf.io/weight=-9", "werf.io/deploy-dependency-a=state=ready,name=heavy"),
		doc("Secret/early", "werf.io/weight=20", "werf.io/deploy-dependency-a=state=present,name=light"),
		doc("Job/before", "helm.sh/hook=pre-install"),
		doc("Job/afterwards", "helm.sh/hook=post-install"),
	))
	ordered(t, p,
		"ready Secret/light > create Secret/plain > create Secret/heavy > create Secret/late > ready Secret/late > create Job/afterwards",
		"ready Job/before > create Secret/light > create Secret/early > ready Secret/early > create Job/afterwards",
		"ready Secret/light | create Secret/early", "create Secret/early | create Secret/heavy", "create Secret/late | create Secret/heaviest")
}

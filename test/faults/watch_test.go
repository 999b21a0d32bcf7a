package faults_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/test/proxy"
)

func TestBrokenWatch(t *testing.T) {
	t.Parallel()
	for name, rule := range map[string]proxy.Rule{
		"closed":         {Fault: proxy.WatchClosed, Times: 1},
		"cut":            {Fault: proxy.WatchCut, Times: 1},
		"stalled":        {Fault: proxy.WatchStalled, Times: 1},
		"gone":           {Fault: proxy.WatchGone, Times: 1},
		"always cut":     {Fault: proxy.WatchCut},
		"always refused": {Fault: proxy.InternalError},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			rule.Match = proxy.Match{Verb: "watch", Resource: "deployments"}
			s.strike(rule)
			s.apply(slowDeployment + configMap("a", 1, "planrun.dev/after: Deployment/api"))
			s.holds("a=1", "v1 deployed", "lock free")
		})
	}
}

func TestServerWithoutStreamingLists(t *testing.T) {
	s := newScene(t)
	refused := s.Inject(proxy.Rule{Fault: proxy.NoStreamingList})
	s.apply(slowDeployment)
	if watches := s.Requests().Where(proxy.Match{Verb: "watch"}); len(watches) == 0 || refused.Hits() > 0 {
		t.Errorf("want plain watches, which every server has:\n%s", watches)
	}
}

func TestExpiredPage(t *testing.T) {
	s := newScene(t)
	s.apply(configMap("z", 1))
	// Other people's objects come first by name, so the release's are on a later page.
	var others, ours strings.Builder
	for i := range 25 {
		others.WriteString(configMap(fmt.Sprint("other", i), 1))
	}
	s.direct.Apply(t, s.rel.Namespace, others.String()+configMap("taken", 1))
	for i := range 5 {
		ours.WriteString(configMap(fmt.Sprint("z", i), 1))
	}
	s.strike(proxy.Rule{Fault: proxy.ExpiredPage})
	if _, err := s.try(ours.String() + configMap("taken", 2)); !errors.Is(err, deploy.ErrInvalid) || !strings.Contains(err.Error(), "taken") {
		t.Errorf("the object past the expired page was not seen to be somebody else's: %v", err)
	}
}

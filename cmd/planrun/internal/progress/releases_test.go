package progress

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/release"
)

// playStack leaves one release done, one failed, one running and one blocked.
func playStack(p painter) {
	s := newScript(p)
	s.plan = &plan.Plan{}
	for _, name := range []string{"db", "cache", "api", "web"} {
		part := &plan.Plan{Cluster: "prod", Release: release.Key{Namespace: "shop", Name: name}}
		s.plan.Parts = append(s.plan.Parts, part)
		s.add(operation.Operation{ID: "create " + name, Kind: operation.Create, Resource: shopID("Deployment", name), Target: part.Target()})
		s.add(operation.Operation{ID: "wait " + name, Kind: operation.TrackReadiness, Resource: shopID("Deployment", name), Target: part.Target()})
	}
	s.edge("wait db", "create web")
	s.edge("wait api", "create web")
	s.begin("run")
	s.create("db")
	s.create("cache")
	s.now = s.now.Add(2 * time.Second)
	s.end("wait db", plan.Succeeded, "")
	s.end("wait cache", plan.Failed, "exited 1")
	s.create("api")
	s.status("api", readiness.Progressing, "0 of 2 replicas ready")
	s.pass(3 * time.Second)
}

func TestALineForEachRelease(t *testing.T) {
	var out bytes.Buffer
	playStack(newPlain(&out, false, time.Second, epoch))
	l := newLive(&bytes.Buffer{}, false, func() (int, int) { return 80, 24 }, epoch)
	playStack(l)
	out.WriteString("\n" + strings.Join(l.frame(epoch.Add(5*time.Second), 80, 24), "\n") + "\n")
	golden(t, "stack.golden", out.String())
	if all, more := l.summaries(2); len(all) != 2 || all[0].name != "prod/cache" || more != "and 1 more blocked, 1 more done" {
		t.Errorf("on a small screen: %v, %s", all, more)
	}
}

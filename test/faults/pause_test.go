//go:build unix

package faults_test

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/planrun/planrun/test/proxy"
)

func TestRunPausedPastItsLease(t *testing.T) {
	t.Parallel()
	for name, rival := range map[string]struct {
		act    func(*scene)
		leaves []string
	}{
		"a rival deploys": {func(s *scene) { s.apply(configMap("a", 2)) }, []string{"a=2", "v1 failed", "v2 deployed", "lock free"}},
		// An update of a Lease that is gone would create it, but for the UID that it carries.
		"a rival uninstalls": {(*scene).uninstall, nil},
		"nobody comes":       {},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			paused := make(chan string, 1)
			run := s.start(configMap("a", 1)+configMap("b", 1, "planrun.dev/after: ConfigMap/a"), func(p *process) proxy.Rule {
				return proxy.Rule{Match: proxy.Match{Verb: "patch", Name: "a"}, Times: 1, After: func(r proxy.Request) {
					p.signal(syscall.SIGSTOP)
					// A signal takes a moment, in which the reply must not get through.
					time.Sleep(lockDuration)
					paused <- r.Run
				}}
			}, "apply", "-")
			var id string
			select {
			case id = <-paused:
			case <-time.After(patience):
				t.Fatalf("the run made no write: %+v", run.wait())
			}
			if rival.act == nil {
				run.signal(syscall.SIGCONT)
				if out := run.wait(); out.Code != 0 {
					t.Fatalf("the lock was still the run's own: %+v", out)
				}
				s.holds("a=1", "b=1", "v1 deployed", "lock free")
				return
			}

			rival.act(s)
			s.ResetRequests()
			run.signal(syscall.SIGCONT)
			if out := run.wait(); out.Code != 4 || !strings.Contains(out.Stderr, "stopped writing") {
				t.Errorf("want exit 4 and word of the lost lock, got %+v", out)
			}
			for _, write := range s.Requests().Where(proxy.Match{Verb: proxy.Write, Run: id}) {
				if write.Resource != "leases" || write.Upstream/100 == 2 {
					t.Errorf("after its pause the run sent %s", write)
				}
			}
			s.holds(rival.leaves...)
		})
	}
}

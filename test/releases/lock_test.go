package releases_test

import (
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/test/proxy"
)

func TestTwoRunsAtOnce(t *testing.T) {
	s := newSite(t)
	manifests := []string{job("migrate", "hang", preHook), configMap("a", "1")}
	first := s.background(t.Context(), deploy.Options{}, manifests...)
	finish := s.awaitHeld("migrate")

	_, err := s.try(deploy.Options{LockTimeout: -1}, configMap("a", "2"))
	s.wantError(err, deploy.ErrLocked, "pid "+strconv.Itoa(os.Getpid()))
	if out := s.planrun("apply", s.file(configMap("a", "2")), "--lock-timeout=0"); out.Code != 4 || !strings.Contains(out.Stderr, "pid "+strconv.Itoa(os.Getpid())) {
		t.Errorf("want exit code 4 and the holder, got %+v", out)
	}

	var waiting atomic.Bool
	second := s.background(t.Context(), deploy.Options{LockTimeout: patience, OnEvent: func(e deploy.Event) {
		if strings.Contains(e.Message, "waiting for the lock") {
			waiting.Store(true)
		}
	}}, manifests...)
	s.await("the second run waits", waiting.Load)
	finish()
	_, err = first()
	s.must(err)
	result, err := second()
	s.must(err)
	if result.Changed {
		t.Error("the second run did not plan again")
	}
	s.wantStarts("migrate", 1)
	s.wantHistory("1 deployed")
}

func TestRivalsTakeTurns(t *testing.T) {
	s := newSite(t)
	var waits []func() (*deploy.Result, error)
	for _, name := range []string{"a", "b", "c", "d"} {
		waits = append(waits, s.background(t.Context(), deploy.Options{LockTimeout: patience}, configMap("winner", name), configMap(name, "x")))
	}
	for _, wait := range waits {
		_, err := wait()
		s.must(err)
	}
	s.wantHistory("1 superseded, 2 superseded, 3 superseded, 4 deployed")
	for _, name := range []string{"a", "b", "c", "d"} {
		if exists := s.find("ConfigMap/"+name) != nil; exists != (name == s.field("ConfigMap/winner", "data v")) {
			t.Errorf("ConfigMap %s: exists is %v", name, exists)
		}
	}
}

func TestRunThatLosesItsLockStopsWriting(t *testing.T) {
	s := newSite(t)
	manifests := []string{job("migrate", "hang", preHook, `helm.sh/hook-delete-policy: hook-failed`), configMap("a", "1")}
	wait := s.background(t.Context(), deploy.Options{LockDuration: 6 * time.Second, RollbackOnFailure: true}, manifests...)
	finish := s.awaitHeld("migrate")
	s.await("the hook's start is noted", func() bool { return s.field(lease, "metadata annotations planrun.dev/journal.v1") != "" })
	s.proxy.ResetRequests()
	s.edit(lease, `{"spec": {"holderIdentity": "a rival"}}`)
	_, err := wait()
	s.wantError(err, deploy.ErrLocked, "a rival")
	if writes := s.proxy.Requests().Where(proxy.Match{Verb: proxy.Write, If: notTheLock}); len(writes) > 0 {
		t.Errorf("want no write, got:\n%s", writes)
	}
	s.want(lease, "spec holderIdentity", "a rival")
	s.wantHistory("1 pending-install")

	s.edit(lease, `{"spec": {"holderIdentity": null}}`)
	finish()
	s.apply(manifests...)
	s.wantStarts("migrate", 1)
}

func notTheLock(r proxy.Request) bool { return r.Resource != "leases" }

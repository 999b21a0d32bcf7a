package faults_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/test/proxy"
	"github.com/planrun/planrun/test/testbed"
)

// fleetingHook is a Job that is removed as soon as it ends. It starts when the test lets it.
func fleetingHook(outcome string) string {
	return fmt.Sprintf(`---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, annotations: {planrun.dev/hook: pre-install}}
spec:
  ttlSecondsAfterFinished: 0
  backoffLimit: 0
  template:
    metadata: {annotations: {%s}}
    spec: {restartPolicy: Never, containers: [{name: main, image: migrate}], schedulingGates: [{name: test.example/hold}]}
`, outcome) + configMap("a", 1)
}

// finishHook lets the hook's pod run, and returns once its Job is gone.
func (s *scene) finishHook() {
	ctx, pods := context.Background(), s.direct.Client.CoreV1().Pods(s.rel.Namespace)
	testbed.Eventually(s.t, func() error {
		list, err := pods.List(ctx, metav1.ListOptions{})
		if err != nil || len(list.Items) == 0 {
			return fmt.Errorf("no pod yet (%w)", err)
		}
		_, err = pods.Patch(ctx, list.Items[0].Name, types.MergePatchType, []byte(`{"spec": {"schedulingGates": null}}`), metav1.PatchOptions{})
		return err
	})
	testbed.Eventually(s.t, func() error {
		if _, err := s.direct.Client.BatchV1().Jobs(s.rel.Namespace).Get(ctx, "migrate", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return fmt.Errorf("the Job is still there (%w)", err)
		}
		return nil
	})
}

var hookWrite = proxy.Match{Verb: "patch", Resource: "jobs"}

func (s *scene) hookWrites(want int) {
	s.t.Helper()
	if writes := s.Requests().Where(hookWrite); len(writes) != want {
		s.t.Errorf("the hook was written %d times, want %d:\n%s", len(writes), want, writes)
	}
}

func TestHookEndsWhileItsWatchIsDown(t *testing.T) {
	s := newScene(t)
	ended := make(chan struct{})
	s.strike(proxy.Rule{Match: hookWrite, Times: 1, After: func(proxy.Request) {
		go func() {
			defer close(ended)
			s.finishHook()
		}()
	}})
	s.strike(proxy.Rule{Match: proxy.Match{Verb: "watch", Resource: "jobs"}, Fault: proxy.WatchGone, Times: 1, Before: func(proxy.Request) { <-ended }})
	s.apply(fleetingHook(""))
	s.hookWrites(1)
}

func TestHookEndsBeforeItsLostWriteIsRepeated(t *testing.T) {
	s := newScene(t)
	s.strike(proxy.Rule{Match: hookWrite, Fault: proxy.LostReply, Times: 1, After: func(proxy.Request) { s.finishHook() }})
	s.apply(fleetingHook(""))
	s.hookWrites(1)
}

func TestResumedHookEndsBeforeTheWatchOpens(t *testing.T) {
	t.Parallel()
	// The plan sees the hook running; it ends while the run asks for the lock.
	resume := func(t *testing.T, manifests string) *scene {
		s := newScene(t)
		s.killAfter(hookWrite, manifests, "apply", "-")
		s.strike(proxy.Rule{Match: proxy.Match{Verb: proxy.Write, Resource: "leases"}, Times: 1, Before: func(proxy.Request) { s.finishHook() }})
		// Without a wait for the lock there is no second plan.
		s.direct.Kubectl(t, "delete", "lease", "planrun."+releaseName, "-n", s.rel.Namespace)
		return s
	}
	t.Run("it succeeded", func(t *testing.T) {
		s := resume(t, fleetingHook(""))
		s.apply(fleetingHook(""))
		s.hookWrites(1)
	})
	t.Run("it failed", func(t *testing.T) {
		manifests := fleetingHook("testbed/outcome: fail")
		s := resume(t, manifests)
		if _, err := s.try(manifests); !errors.Is(err, deploy.ErrFailed) || strings.Contains(err.Error(), "seen to finish") {
			t.Errorf("want the hook's own failure, got %v", err)
		}
		s.hookWrites(1)
	})
	t.Run("the server has forgotten", func(t *testing.T) {
		s := resume(t, fleetingHook(""))
		s.Inject(proxy.Rule{Match: proxy.Match{Verb: "watch", Name: "migrate"}, Fault: proxy.WatchGone})
		var finishing sync.WaitGroup
		defer finishing.Wait()
		s.strike(proxy.Rule{Match: hookWrite, Times: 1, After: func(proxy.Request) { finishing.Go(s.finishHook) }})
		result := s.apply(fleetingHook(""))
		s.hookWrites(2)
		if !slices.ContainsFunc(result.Warnings, func(w string) bool { return strings.Contains(w, "runs again") }) {
			t.Errorf("no warning that the hook ran twice: %q", result.Warnings)
		}
	})
}

func TestKillAfterAHookHasFailed(t *testing.T) {
	s := newScene(t)
	manifests := strings.NewReplacer("ttlSecondsAfterFinished: 0", "", ", schedulingGates: [{name: test.example/hold}]", "").
		Replace(fleetingHook("testbed/outcome: fail"))
	// The failure plan reads the record before it marks it failed.
	s.killAfter(proxy.Match{Verb: "get", If: isRecord}, manifests, "apply", "-")
	s.holds("v1 pending-install", "lock held")
	if _, err := s.try(manifests); !errors.Is(err, deploy.ErrFailed) {
		t.Errorf("want the hook's failure, got %v", err)
	}
	s.hookWrites(2)
	s.holds("v1 failed", "v2 failed", "lock free")
}

package deploy_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/test/scene"
)

// only checks that err is of one kind and of no other, and that it says the texts.
func (s *site) only(err, want error, texts ...string) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Fatalf("want an error of the kind %q, got: %v", want, err)
	}
	for _, kind := range []error{deploy.ErrInvalid, deploy.ErrLocked, deploy.ErrStale, deploy.ErrFailed, deploy.ErrTimedOut, context.Canceled, release.ErrNotFound} {
		if !errors.Is(kind, want) && errors.Is(err, kind) {
			s.Errorf("an error of the kind %q also matches %q: %v", want, kind, err)
		}
	}
	s.Says(err.Error(), texts...)
}

func TestErrInvalid(t *testing.T) {
	s := newSite(t)
	ctx, good := s.Context(), s.Load(configMap("a", ""))
	s.readOnly(func() {
		for want, call := range map[string]func() (*deploy.Result, error){
			"app.yaml:3": func() (*deploy.Result, error) {
				return s.apply(deploy.Options{}, configMap("a", "", "planrun.dev/after: ConfigMap/missing"))
			},
			"Not_A_Name": func() (*deploy.Result, error) {
				return s.Deployer.Apply(ctx, deploy.Release{Name: "Not_A_Name", Namespace: s.Release.Namespace}, good, deploy.Options{})
			},
			"negative": func() (*deploy.Result, error) {
				return s.Deployer.Apply(ctx, s.Release, good, deploy.Options{Timeout: -1})
			},
			"has no object": func() (*deploy.Result, error) {
				return s.Deployer.Apply(ctx, s.Release, make([]resource.Resource, 1), deploy.Options{})
			},
			"no object;": func() (*deploy.Result, error) {
				return s.Deployer.Wait(ctx, make([]resource.Resource, 1), deploy.WaitOptions{Namespace: s.Release.Namespace})
			},
			"not made against a cluster": func() (*deploy.Result, error) { return s.Deployer.Execute(ctx, &plan.Plan{}, deploy.Options{}) },
		} {
			result, err := call()
			s.only(err, deploy.ErrInvalid, want)
			if _, ok := errors.AsType[resource.Problems](err); !ok || result != nil {
				t.Errorf("want problems and no result, got %#v and %v", err, result)
			}
		}
	})
}

func TestErrLocked(t *testing.T) {
	s := newSite(t)
	holder := s.Apply(scene.Gate).Sees("status ConfigMap/gate")
	for _, patience := range []time.Duration{-1, 200 * time.Millisecond} {
		_, err := s.apply(deploy.Options{LockTimeout: patience}, configMap("a", ""))
		s.only(err, deploy.ErrLocked, "planrun on")
	}
	s.OpenGate()
	holder.Succeeds()
}

func TestErrFailedHasTheEvidence(t *testing.T) {
	s := newSite(t)
	// The gate is cut short by the failure, which is no cancellation of the run.
	result, err := s.apply(deploy.Options{}, job("migrate", "app", "fail"), scene.Gate, configMap("late", "", "planrun.dev/after: Job/migrate"))
	s.only(err, deploy.ErrFailed)
	failure, isRun := errors.AsType[*deploy.RunError](err)
	evidence, hasEvidence := errors.AsType[*plan.Evidence](err)
	if !isRun || !hasEvidence || len(failure.Evidence) != 1 || failure.Evidence[0] != evidence {
		t.Fatalf("want one piece of evidence in %#v", err)
	}
	if evidence.Resource.Name != "migrate" || evidence.Source.File != "app.yaml" || len(evidence.Containers) == 0 || *evidence.Containers[0].ExitCode != 1 {
		t.Errorf("got the evidence %+v", *evidence)
	}
	if got := fmt.Sprint(failure.NotStarted); got != "[ConfigMap "+s.Release.Namespace+"/late]" || result.Release.Status != release.Failed {
		t.Errorf("not started: %s; status: %s", got, result.Release.Status)
	}
}

// deadline is a context whose deadline passes when the test says so.
type deadline struct{ context.Context }

func (d deadline) Value(any) any { return nil }

func (d deadline) Err() error {
	if d.Context.Err() != nil {
		return context.DeadlineExceeded
	}
	return nil
}

func TestTheCallersContextEndsARun(t *testing.T) {
	for _, want := range []error{context.Canceled, deploy.ErrTimedOut} {
		t.Run(want.Error(), func(t *testing.T) {
			s := newSite(t)
			ctx, cancel := context.WithCancel(s.Context())
			defer cancel()
			if errors.Is(want, deploy.ErrTimedOut) {
				ctx = deadline{ctx}
			}
			result, err := s.Deployer.Apply(ctx, s.Release, s.Load(scene.Gate), deploy.Options{OnEvent: func(e deploy.Event) {
				if e.Type == deploy.EventStatus {
					cancel()
				}
			}})
			s.only(err, want, "gate is not ready")
			if evidence, ok := errors.AsType[*plan.Evidence](err); !ok || evidence.Resource.Name != "gate" || result.Release.Status != release.Failed {
				t.Errorf("got the evidence %v and the status %s", evidence, result.Release.Status)
			}
			s.readOnly(func() { _, err = s.Deployer.Apply(ctx, s.Release, s.Load(scene.Gate), deploy.Options{}) })
			s.only(err, want)
		})
	}
}

func TestErrTimedOut(t *testing.T) {
	s := newSite(t)
	// Wherever the time-out strikes, the error is of the same kind.
	for _, limit := range []time.Duration{time.Nanosecond, 20 * time.Millisecond, time.Second} {
		_, err := s.apply(deploy.Options{Timeout: limit}, scene.Gate)
		s.only(err, deploy.ErrTimedOut)
	}
}

func TestErrNotFound(t *testing.T) {
	s := newSite(t)
	ctx, d, opts := s.Context(), s.Deployer, deploy.Options{}
	s.readOnly(func() {
		for _, err := range []error{
			errorOf(d.Status(ctx, s.Release)), errorOf(d.History(ctx, s.Release)),
			errorOf(d.Rollback(ctx, s.Release, 0, opts)), errorOf(d.PlanRollback(ctx, s.Release, 0, opts)),
			errorOf(d.Uninstall(ctx, s.Release, opts)), errorOf(d.PlanUninstall(ctx, s.Release, opts)),
		} {
			s.only(err, release.ErrNotFound, "no release app")
		}
	})
}

func errorOf[T any](_ T, err error) error { return err }

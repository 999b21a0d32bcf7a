package deploy

import (
	"context"
	"errors"
	"fmt"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planrun/planrun/builder"
	"github.com/planrun/planrun/kube/bridge"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/resource"
)

// Apply installs or upgrades a release, and returns when it is ready. If nothing
// has changed or drifted it writes nothing, so it can be called in a loop. After
// a crash, the same call finishes the job.
func (d *Deployer) Apply(ctx context.Context, rel Release, resources []resource.Resource, opts Options) (*Result, error) {
	return within(ctx, d, "apply", rel, opts, func(ctx context.Context, s *session) (*Result, error) {
		return s.perform(ctx, s.deployPlanner(resources))
	})
}

func (s *session) deployPlanner(resources []resource.Resource) planner {
	return func(ctx context.Context) (*survey, error) {
		if err := checkLoaded(resources); err != nil {
			return &survey{}, err
		}
		if err := readiness.Check(resources); err != nil {
			return &survey{}, err
		}
		v, err := s.look(ctx, resources)
		if err != nil {
			return v, err
		}
		set, err := s.resolve(ctx, resources)
		if err != nil {
			return v, err
		}
		in, err := s.input(ctx, v, set.Resources)
		if err != nil {
			return v, err
		}
		if v.plan, err = builder.Deploy(in); err != nil {
			return v, pendingIsLocked(err)
		}
		for _, warning := range set.Warnings {
			v.plan.Warnings = append(v.plan.Warnings, warning.String())
		}
		return v, s.checkVersions(ctx, v)
	}
}

// checkVersions refuses, before any write, a manifest in a version of its kind
// that the cluster no longer serves.
func (s *session) checkVersions(ctx context.Context, v *survey) error {
	writes := lo.Filter(v.plan.Operations, func(op operation.Operation, _ int) bool { return isWrite(op) })
	defined := map[schema.GroupVersionKind]bool{}
	for _, op := range writes {
		if op.Resource.GroupKind() == bridge.ApiCRDKind.GroupKind() {
			for _, kind := range bridge.ApiDefinedBy(op.Manifest.Object) {
				defined[kind.GroupVersionKind] = true
			}
		}
	}
	var problems resource.Problems
	for _, op := range writes {
		gvk := op.Manifest.Object.GroupVersionKind()
		if defined[gvk] || !v.seen.Serves(gvk.GroupKind()) {
			continue
		}
		_, err := s.client.Kind(ctx, gvk)
		if bridge.ApiIsNotServed(err) {
			served, _ := s.client.AnyVersion(ctx, gvk)
			problems = append(problems, resource.Problem{
				Source: op.Manifest.Source, Object: op.Resource, Message: fmt.Sprintf("%v; it has %s", err, served.GroupVersion()),
			})
		} else if err != nil {
			return err
		}
	}
	return lo.Ternary[error](len(problems) > 0, resource.Problems(lo.Uniq(problems)), nil)
}

func isWrite(op operation.Operation) bool {
	return (op.Kind == operation.Create || op.Kind == operation.Update) && op.Manifest != nil
}

// pending is a revision that Helm began: its only form of a lock.
type pending struct{ error }

func (p pending) Unwrap() []error { return []error{p.error, ErrLocked} }

func pendingIsLocked(err error) error {
	if errors.Is(err, builder.ErrPending) {
		return pending{err}
	}
	return err
}

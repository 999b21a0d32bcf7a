package kube

import (
	"cmp"
	"context"
	"fmt"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/kube/internal/observe"
	"github.com/planrun/planrun/kube/internal/watch"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// Read returns, whole, those of the resolved resources that exist.
func (s *Session) Read(ctx context.Context, resources []resource.Resource) (map[resource.ID]*unstructured.Unstructured, error) {
	label := ""
	if s.opts.Release != "" {
		label = observe.Label(s.opts.Release)
	}
	return observe.Read(ctx, s.client, api.Whole(), label, resources)
}

// Judgement is a verdict, with the pod, logs and events that explain one which is not ready.
type Judgement struct {
	readiness.Verdict
	Evidence *plan.Evidence
}

// Judge gives a verdict on each resource as it is in live, its pods included.
func (s *Session) Judge(ctx context.Context, resources []resource.Resource, live map[resource.ID]*unstructured.Unstructured) ([]Judgement, error) {
	opts := s.awaitOptions()
	opts.Hub, opts.Busy = watch.NewHub(ctx, s.client, ""), func() bool { return false }
	defer opts.Hub.Close()
	waiter := watch.NewWaiter(opts)
	children := opts.Hub.Children(lo.Map(resources, func(r resource.Resource, _ int) watch.Family { return watch.FamilyOf(r.ID, r.Object) }))
	lo.ForEach(children, func(c watch.Children, _ int) { c.Start() })

	verdicts := make([]Judgement, len(resources))
	for i, r := range resources {
		switch object := live[r.ID]; {
		case object == nil:
			verdicts[i].Verdict = readiness.Verdict{State: readiness.Absent, Reason: "does not exist"}
		case object.GetDeletionTimestamp() != nil:
			r.Object = object
			verdicts[i].Verdict = readiness.Judge(r, s.opts.Rules)
			verdicts[i].Reason = s.opts.Secrets.Clean(verdicts[i].Reason)
		default:
			kind, err := s.client.AnyVersion(ctx, object.GroupVersionKind())
			if err == nil {
				target := watch.Target{Op: operation.Operation{Resource: r.ID, Manifest: &r}, Kind: kind, Policy: r.Policy, Children: children[i]}
				verdicts[i].Verdict, verdicts[i].Evidence, err = waiter.Glance(ctx, target, object)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return verdicts, nil
}

// Named turns selectors, whose kinds may be spelt as for kubectl, into stubs of the objects that they name.
func (s *Session) Named(ctx context.Context, targets []resource.Selector) ([]resource.Resource, error) {
	catalogue, err := s.client.Catalogue(ctx)
	if err != nil {
		return nil, err
	}
	var resources []resource.Resource
	var problems resource.Problems
	for _, target := range targets {
		kind, served := catalogue.Find(target.Group, target.Kind)
		switch {
		case target.Name == "":
			problems = append(problems, resource.Problem{Message: fmt.Sprintf("%q names no object; write KIND/NAME", target)})
		case !served:
			message := fmt.Sprintf("%q: the cluster serves no such kind", target)
			if near, ok := text.Nearest(target.Kind, lo.Map(catalogue.Entries, func(e api.Entry, _ int) string { return e.Kind.Kind })); ok {
				message += "; did you mean " + near + "?"
			}
			problems = append(problems, resource.Problem{Message: message})
		default:
			id := resource.ID{Group: kind.Group, Kind: kind.Kind, Name: target.Name}
			if kind.Namespaced {
				id.Namespace = cmp.Or(target.Namespace, s.opts.Namespace)
			}
			s.client.Learn(kind)
			resources = append(resources, release.Entry{ID: id, Version: kind.Version}.Stub())
		}
	}
	if len(problems) > 0 {
		return nil, problems
	}
	return lo.UniqBy(resources, func(r resource.Resource) resource.ID { return r.ID }), nil
}

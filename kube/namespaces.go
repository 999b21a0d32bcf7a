package kube

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/resource/refs"
)

// checkNamespaces refuses to create an object in a namespace that does not exist,
// and that nothing before it could create. The lock finds out about the release's own.
func (v *Survey) checkNamespaces(ctx context.Context, p *plan.Plan) error {
	present := map[string]bool{"": true, p.Release.Namespace: true, metav1.NamespaceDefault: true, metav1.NamespaceSystem: true}
	for _, change := range p.Changes {
		if id := change.Resource; guard.IsNamespace(id) {
			present[id.Name] = true
		} else if v.seen.Meta(id) != nil {
			present[id.Namespace] = true
		}
	}
	// An object of a kind that is not served yet may turn out to have no namespace.
	doubtful := func(op operation.Operation) bool {
		return op.Kind == operation.Create && !present[op.Resource.Namespace] && v.seen.Serves(op.Resource.GroupKind())
	}
	// In a stack, another release may create the Namespace.
	if p.Action == resource.Uninstall || v.session.opts.Beside != nil || !slices.ContainsFunc(p.Operations, doubtful) {
		return nil
	}
	first := lo.UniqBy(lo.Filter(beforeAnyController(p), func(op operation.Operation, _ int) bool { return doubtful(op) }),
		func(op operation.Operation) string { return op.Resource.Namespace })
	found, err := api.In(v.session.client, api.Metadata(), api.NamespaceKind, "").
		Each(ctx, lo.Map(first, func(op operation.Operation, _ int) string { return op.Resource.Namespace }))
	if err != nil {
		return lo.Ternary(api.Denied(err), nil, err)
	}
	var problems resource.Problems
	for _, op := range first {
		if name := op.Resource.Namespace; found[name] == nil {
			problems = append(problems, resource.Problem{Source: op.Manifest.Source, Object: op.Resource, Message: fmt.Sprintf(
				"namespace %q does not exist; create it, or add its Namespace to the manifests", name)})
		}
	}
	if len(problems) > 0 {
		return problems
	}
	return nil
}

// beforeAnyController lists the operations that follow nothing which could create
// objects of its own: a workload, a custom object, or something outside the
// release. A built plan lists each operation after those that it waits for.
func beforeAnyController(p *plan.Plan) []operation.Operation {
	next, late := lo.GroupBy(p.Edges, func(e plan.Edge) string { return e.From }), map[string]bool{}
	return lo.Filter(p.Operations, func(op operation.Operation, _ int) bool {
		creates := op.External || op.Kind == operation.TrackPresence || op.Manifest != nil && (refs.RunsPods(op.Manifest) || !fields.Builtin(op.Resource.Group))
		for _, e := range next[op.ID] {
			late[e.To] = late[e.To] || late[op.ID] || creates
		}
		return !late[op.ID]
	})
}

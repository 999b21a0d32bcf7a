package observe

import (
	"cmp"
	"context"

	"github.com/samber/lo"

	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/resource"
)

// Foresee observes, ahead of discovery, those of the resources whose kinds every
// cluster serves, which saves a round trip. They need not be resolved. It reports
// no error: [Observation.Add] reads what it has not, and meets the error then.
func (o *Observation) Foresee(ctx context.Context, namespace string, resources []resource.Resource) {
	common := lo.FilterMap(resources, func(r resource.Resource, _ int) (resource.Resource, bool) {
		r.ID.Namespace = cmp.Or(r.ID.Namespace, namespace)
		return r, api.Common(r.Object.GroupVersionKind()).Namespaced && r.Object.GetName() != ""
	})
	if o.addObjects(ctx, common) != nil {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, r := range common {
		o.foreseen[r.ID] = true
	}
}

// unforeseen drops the resources that Foresee has observed.
func (o *Observation) unforeseen(resources []resource.Resource) []resource.Resource {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.foreseen) == 0 {
		return resources
	}
	return lo.Reject(resources, func(r resource.Resource, _ int) bool { return o.foreseen[r.ID] })
}

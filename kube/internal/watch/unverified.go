package watch

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/resource"
)

// mostNamed is how many objects of a kind one warning names.
const mostNamed = 3

// Caution warns of an object that a deploy has gone past although it is not ready.
// The warnings about unverified objects are held for [Waiter.Summarise].
func (wr *Waiter) Caution(id resource.ID, verdict readiness.Verdict) {
	if verdict.State == readiness.Unknown {
		wr.unverified.Store(id, verdict.Reason)
	} else {
		wr.Listener.Warning(fmt.Sprintf("%s is %s: %s", id, verdict.State, verdict.Reason))
	}
}

// Summarise gives one warning for each kind that has had unverified objects since the last call.
func (wr *Waiter) Summarise() {
	reasons := map[resource.ID]string{}
	wr.unverified.Range(func(id, reason any) bool {
		reasons[id.(resource.ID)] = reason.(string)
		return true
	})
	wr.unverified.Clear()
	ids := lo.Keys(reasons)
	slices.SortFunc(ids, resource.ID.Compare)
	for _, group := range lo.PartitionBy(ids, func(id resource.ID) schema.GroupKind { return id.GroupKind() }) {
		first := group[0]
		if len(group) == 1 {
			wr.Listener.Warning(fmt.Sprintf("%s is %s: %s", first, readiness.Unknown, reasons[first]))
			continue
		}
		names := strings.Join(lo.Map(lo.Slice(group, 0, mostNamed), func(id resource.ID, _ int) string { return id.Name }), ", ")
		if more := len(group) - mostNamed; more > 0 {
			names += fmt.Sprintf(" and %d more", more)
		}
		wr.Listener.Warning(fmt.Sprintf("%d objects of the kind %s are unverified (%s); of %s: %s",
			len(group), first.Kind, names, first.Name, strings.TrimPrefix(reasons[first], "unverified: ")))
	}
}

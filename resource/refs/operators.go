package refs

import (
	"regexp"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/resource"
)

var operatorName = regexp.MustCompile(`operator|controller|manager`)

// Operators gives, for each custom kind that has objects in the set, the workloads
// of the set that may be its controller: those whose ServiceAccount may update the
// kind's API group. If the set grants no such right, they are all workloads where it
// defines the kind, and otherwise those named like a controller.
func Operators(objects []*resource.Resource) map[schema.GroupKind][]resource.ID {
	g := Find(objects, nil)
	var workloads []int
	for i, r := range objects {
		if g.pods[i].spec != nil && r.ID.Group != "batch" {
			workloads = append(workloads, i)
		}
	}
	needs := map[int][]int{}
	for _, ref := range g.Refs {
		needs[ref.User] = append(needs[ref.User], ref.Need)
	}
	rules := map[int][]fields.Map{}
	for _, fan := range g.Fans {
		// Only the roles that a role binding needs have rules.
		for _, role := range lo.FlatMap(fan.Needs, func(binding, _ int) []int { return needs[binding] }) {
			for _, user := range fan.Users {
				rules[user] = append(rules[user], g.body(role).Maps("rules")...)
			}
		}
	}

	operators := map[schema.GroupKind][]resource.ID{}
	for i, r := range objects {
		kind := r.ID.GroupKind()
		if lo.HasKey(operators, kind) || fields.Builtin(kind.Group) {
			continue
		}
		found := lo.Filter(workloads, func(w, _ int) bool {
			return slices.ContainsFunc(rules[w], func(rule fields.Map) bool {
				return rule.Lists("apiGroups", kind.Group, "*") && rule.Lists("verbs", "update", "patch", "*")
			})
		})
		if len(found) == 0 {
			found = lo.Filter(workloads, func(w, _ int) bool { return g.Defines(i) || operatorName.MatchString(objects[w].ID.Name) })
		}
		operators[kind] = lo.Map(found, func(w, _ int) resource.ID { return objects[w].ID })
	}
	return operators
}

package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

// matching gives the operations on the objects that a flag's selector picks, or
// an error with the nearest name.
func matching(p *plan.Plan, flag string, selector resource.Selector) ([]operation.Operation, error) {
	var found []operation.Operation
	for _, op := range p.Operations {
		if op.Resource.Kind != "" && selector.Matches(op.Resource) {
			found = append(found, op)
		}
	}
	if len(found) > 0 {
		return found, nil
	}
	if i := slices.IndexFunc(p.Changes, func(c plan.Change) bool { return selector.Matches(c.Resource) }); i >= 0 {
		return nil, usage("%s %s: this plan has no operation on %s", flag, selector, p.Changes[i].Resource)
	}
	if nearest := nearestObject(p, selector); nearest != "" {
		return nil, usage("%s %s matches nothing in the plan; did you mean %s?", flag, selector, nearest)
	}
	return nil, usage("%s %s matches nothing in the plan", flag, selector)
}

// nearestObject compares names within the kind if that is right, since the user
// may have spelt it "deploy"; next it suspects the kind, and last both.
func nearestObject(p *plan.Plan, selector resource.Selector) string {
	var kinds, names, all []string
	var kindName, sameName string
	for _, op := range p.Operations {
		id := op.Resource
		if id.Kind == "" {
			continue
		}
		kind := strings.ToLower(id.Kind)
		kinds, all = append(kinds, kind), append(all, kind+"/"+id.Name)
		if (resource.Selector{Kind: selector.Kind}).Matches(id) {
			kindName, names = kind, append(names, id.Name)
		}
		if id.Name == selector.Name && sameName == "" {
			sameName = kind + "/" + id.Name
		}
	}
	if selector.Name == "" {
		kind, _ := text.Nearest(selector.Kind, lo.Uniq(kinds))
		return kind
	}
	if name, near := text.Nearest(selector.Name, lo.Uniq(names)); near {
		return kindName + "/" + name
	}
	nearest, _ := text.Nearest(selector.Kind+"/"+selector.Name, lo.Uniq(all))
	return cmp.Or(sameName, nearest)
}

// failing picks for each object the operation whose failure --fail means.
func (a *app) failing(p *plan.Plan, selectors []resource.Selector) ([]string, error) {
	var ids []string
	for _, selector := range selectors {
		found, err := matching(p, "--fail", selector)
		if err != nil {
			return nil, err
		}
		for _, ops := range lo.PartitionBy(found, func(op operation.Operation) resource.ID { return op.Resource }) {
			op := slices.MinFunc(ops, func(x, y operation.Operation) int { return failRank(x) - failRank(y) })
			if op.Kind == operation.TrackReadiness && op.Manifest != nil && op.Manifest.Policy.Tracking.FailMode == resource.FailIgnore {
				a.warnings = append(a.warnings, op.Resource.String()+" has its failures ignored: a real deploy would report this one and go on")
			}
			ids = append(ids, op.ID)
		}
	}
	return lo.Uniq(ids), nil
}

// failRank puts the readiness wait first, then the write. A hook that runs
// before and after the deploy fails the first time.
func failRank(op operation.Operation) int {
	rank := 4
	switch {
	case op.Kind == operation.TrackReadiness && !op.Background && !op.Settle:
		rank = 0
	case op.Kind == operation.Create || op.Kind == operation.Update:
		rank = 2
	}
	if op.Phase == operation.PhasePost {
		rank++
	}
	return rank
}

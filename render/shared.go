package render

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/plan/diff"
)

// minSharers is how many objects must have the same change for it to be said once.
const minSharers = 3

// item is a change as it is shown.
type item struct {
	plan.Change
	// lines is its diff without the shared changes, whose numbers are in shares.
	lines  []diff.Line
	shares []int
}

// sharedChange is the fields that change in the same way in the same objects.
type sharedChange struct {
	objects int
	lines   []diff.Line
}

// itemsOf takes out of the diffs what many have in common, such as a chart's
// version label. A new object stays whole. Hidden values cannot be compared.
func itemsOf(changes []plan.Change) ([]item, []sharedChange) {
	isNew := func(c plan.Change) bool {
		return c.Effect == plan.Created || c.Effect == plan.HookRun && !slices.ContainsFunc(c.Diff, func(f plan.FieldDiff) bool { return f.Before != "" })
	}
	var fields []plan.FieldDiff
	sharers := map[plan.FieldDiff][]int{}
	for i, c := range changes {
		if isNew(c) {
			continue
		}
		for _, f := range lo.Uniq(c.Diff) {
			if sharers[f] = append(sharers[f], i); len(sharers[f]) == minSharers && !f.Hidden {
				fields = append(fields, f)
			}
		}
	}
	items := lo.Map(changes, func(c plan.Change, _ int) item { return item{Change: c} })
	var shared []sharedChange
	for _, same := range lo.PartitionBy(fields, func(f plan.FieldDiff) string { return fmt.Sprint(sharers[f]) }) {
		shared = append(shared, sharedChange{len(sharers[same[0]]), diff.Lines(same)})
		for _, i := range sharers[same[0]] {
			items[i].shares, items[i].Diff = append(items[i].shares, len(shared)), lo.Without(items[i].Diff, same...)
		}
	}
	for i := range items {
		items[i].lines = diff.Lines(items[i].Diff)
	}
	return items, shared
}

// notes gives what is said in brackets after an object's name.
func (it *item) notes() (s string) {
	if len(it.shares) > 0 {
		s = " (shared change " + strings.Join(lo.Map(it.shares, func(n, _ int) string { return strconv.Itoa(n) }), ", ") + ")"
	}
	if it.Unchecked && !it.Forbidden {
		s += " (not checked yet)"
	}
	if it.Forbidden {
		s += " (not checked by the server)"
	}
	return s
}

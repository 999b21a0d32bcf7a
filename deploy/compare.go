package deploy

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/plan/diff"
	"github.com/planrun/planrun/resource"
)

// DiffOptions steer [Deployer.Diff].
type DiffOptions struct {
	// From and To are the revisions; 0 means the newest.
	From, To int
	// ShowSecrets gives the values that [Deployer.Content] would hide.
	ShowSecrets bool
}

// Diff is how one revision differs from another.
type Diff struct {
	From Revision `json:"from"`
	To   Revision `json:"to"`
	// Values compares what the user gave the chart.
	Values []plan.FieldDiff `json:"values"`
	// Changes has each manifest and hook that differs, as [plan.Created], [plan.Updated] or [plan.Deleted].
	Changes []plan.Change `json:"changes"`
}

// Diff compares the manifests, hooks and values that two revisions store. It reads no live object.
func (d *Deployer) Diff(ctx context.Context, rel Release, opts DiffOptions) (*Diff, error) {
	return within(ctx, d, "diff", rel, patient(ctx), func(ctx context.Context, s *session) (*Diff, error) {
		ctx, cancel := s.bounded(ctx, 0)
		defer cancel()
		history, err := s.existing(ctx)
		if err != nil {
			return nil, err
		}
		var sides [2]unpacked
		for i, revision := range []int{opts.From, opts.To} {
			if sides[i], err = s.unpack(ctx, history, revision); err != nil {
				return nil, err
			}
			// A chart's record has its objects as rendered, which may name no namespace.
			if sides[i].resources, err = s.resolveStored(ctx, sides[i].resources); err != nil {
				return nil, err
			}
			sides[i].resources = lo.FlatMap(sides[i].resources, func(r resource.Resource, _ int) []resource.Resource { return r.Definitions() })
		}
		from, to := sides[0], sides[1]
		var scrubber *redact.Scrubber
		if !opts.ShowSecrets {
			scrubber = from.scrubber().With(to.scrubber())
		}
		return &Diff{
			From: revisionOf(from.record), To: revisionOf(to.record),
			Values: compareValues(from.values, to.values, scrubber), Changes: compareManifests(from.resources, to.resources, scrubber),
		}, nil
	})
}

// compareManifests hides nothing if the scrubber is nil.
func compareManifests(from, to []resource.Resource, scrubber *redact.Scrubber) []plan.Change {
	// A generated name changes with each run.
	lineage := func(r resource.Resource) resource.ID {
		r.ID.Name = cmp.Or(r.Object.GetGenerateName(), r.ID.Name)
		return r.ID
	}
	before, after := lo.GroupBy(from, lineage), lo.GroupBy(to, lineage)
	changes := []plan.Change{}
	for _, id := range slices.SortedFunc(slices.Values(lo.UniqKeys(before, after)), resource.ID.Compare) {
		for _, pair := range lo.Zip2(before[id], after[id]) {
			was, is := pair.Unpack()
			change := plan.Change{Resource: id, Effect: plan.Updated, Source: cmp.Or(is.Source, was.Source), Diff: compareObjects(was, is, scrubber)}
			change.Source.Line = 0 // it counts the record's lines
			switch {
			case was.Object == nil:
				change.Effect = plan.Created
			case is.Object == nil:
				change.Effect = plan.Deleted
			case len(change.Diff) == 0:
				continue
			}
			changes = append(changes, change)
		}
	}
	return changes
}

func compareObjects(was, is resource.Resource, scrubber *redact.Scrubber) []plan.FieldDiff {
	if scrubber == nil {
		return diff.Objects(kindless(was.Object), kindless(is.Object), resource.Policy{})
	}
	diffs := diff.Objects(was.Object, is.Object, resource.Policy{
		Sensitive: was.Policy.Sensitive || is.Policy.Sensitive, SensitivePaths: slices.Concat(was.Policy.SensitivePaths, is.Policy.SensitivePaths),
	})
	for i, d := range diffs {
		diffs[i].Before, diffs[i].After = scrubber.Scrub(d.Before), scrubber.Scrub(d.After)
		diffs[i].Hidden = d.Hidden || diffs[i].Before == diffs[i].After
	}
	return diffs
}

// kindless makes a Secret an object like any other to [diff.Objects], which compares no kinds.
func kindless(object *unstructured.Unstructured) *unstructured.Unstructured {
	if object == nil {
		return nil
	}
	body := maps.Clone(object.Object)
	delete(body, "kind")
	return &unstructured.Unstructured{Object: body}
}

// compareValues finds the changes among the true values, and words them with the hidden ones.
func compareValues(from, to map[string]any, scrubber *redact.Scrubber) []plan.FieldDiff {
	compare := func(from, to map[string]any) []plan.FieldDiff {
		// Below a key of their own, values named "status" or "metadata" are not taken for an object's.
		return diff.Objects(&unstructured.Unstructured{Object: map[string]any{"values": from}},
			&unstructured.Unstructured{Object: map[string]any{"values": to}}, resource.Policy{})
	}
	shownFrom, _ := scrubber.Values(from)
	shownTo, _ := scrubber.Values(to)
	shown := lo.KeyBy(compare(shownFrom, shownTo), func(d plan.FieldDiff) string { return d.Path })
	return lo.Map(compare(from, to), func(d plan.FieldDiff, _ int) plan.FieldDiff {
		worded, differs := shown[d.Path]
		if !differs {
			worded = plan.FieldDiff{Before: redact.Placeholder, After: redact.Placeholder, Hidden: true}
		}
		worded.Path = strings.TrimPrefix(strings.TrimPrefix(d.Path, "values"), ".")
		return worded
	})
}

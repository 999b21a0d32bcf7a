package write

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planrun/planrun/builder"
	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/kube/internal/observe"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/plan/diff"
	"github.com/planrun/planrun/resource"
)

// PreviewOptions configure [Preview].
type PreviewOptions struct {
	Writer      Writer
	Parallelism int
	// Diffs asks for the changed fields, and not only for the server's verdict.
	Diffs bool
	// Coming is what the other releases of a stack will have made.
	Coming observe.Coming
	// Earlier gives the manifests of the revisions that may be in the cluster, newest first.
	Earlier func() []resource.Resource
	// Clean makes the server's words fit to show, and Scrub hides Secret values in a field's.
	Clean, Scrub func(string) string
}

type previewer struct {
	PreviewOptions
	adopting, restores bool
	// takers holds the objects for which another lets go of a port or a host.
	takers map[resource.ID]bool
	live   map[resource.ID]api.Object
	// defined holds the kinds whose CRD the plan writes, and created the objects that it creates.
	defined map[schema.GroupKind]bool
	created map[resource.ID]bool
	// earlier holds the versions of each manifest by their lineage.
	earlier   func() map[resource.ID][]resource.Resource
	onlyReads func() bool
}

// outcome is what one dry run adds to an object's change.
type outcome struct {
	diff                 []plan.FieldDiff
	unchecked, forbidden bool
	// recreated says which immutable field makes the update a recreation.
	recreated string
	refusal   string
}

// Preview adds to findings what the server says of each write. What the server would refuse is returned as
// [resource.Problems], all together.
func Preview(ctx context.Context, p *plan.Plan, findings map[resource.ID]builder.Finding, opts PreviewOptions) error {
	writes := lo.UniqBy(lo.Filter(p.Operations, func(op operation.Operation, _ int) bool {
		return op.Writes() && op.If == "" && op.For == resource.ID{}
	}), func(op operation.Operation) resource.ID { return op.Resource })
	v, err := newPreviewer(ctx, p, writes, opts)
	if err != nil {
		return err
	}

	var mu sync.Mutex
	outcomes := make(map[resource.ID]outcome, len(writes))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(opts.Parallelism)
	for _, op := range writes {
		group.Go(func() error {
			result, err := v.try(ctx, op)
			mu.Lock()
			defer mu.Unlock()
			outcomes[op.Resource] = result
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}

	for id, result := range outcomes {
		finding := findings[id]
		finding.Tried, finding.Diff, finding.Unchecked, finding.Immutable = true, result.diff, result.unchecked, result.recreated
		finding.Forbidden, finding.Same = result.forbidden, v.live[id] != nil && len(result.diff) == 0
		findings[id] = finding
	}
	for _, hook := range p.FailureHooks {
		if finding := findings[hook.ID]; opts.Diffs && !finding.Tried {
			var found bool
			if finding.Diff, found = v.hookDiff(&hook); !found {
				finding.Diff = v.scrubbed(diff.Objects(nil, hook.Object, hook.Policy))
			}
			findings[hook.ID] = finding
		}
	}
	problems := resource.Problems(lo.FilterMap(writes, func(op operation.Operation, _ int) (resource.Problem, bool) {
		refusal := outcomes[op.Resource].refusal
		return resource.Problem{Source: op.Manifest.Source, Object: op.Resource, Message: refusal}, refusal != ""
	}))
	return lo.Ternary[error](len(problems) > 0, problems, nil)
}

func newPreviewer(ctx context.Context, p *plan.Plan, writes []operation.Operation, opts PreviewOptions) (*previewer, error) {
	v := &previewer{
		PreviewOptions: opts, adopting: p.Shape.Adopt, restores: p.Action == resource.Rollback,
		takers:  lo.SliceToMap(p.Operations, func(op operation.Operation) (resource.ID, bool) { return op.For, true }),
		defined: map[schema.GroupKind]bool{}, created: map[resource.ID]bool{guard.Namespace(p.Release.Namespace): opts.Writer.Seen.HomeMissing()},
	}
	maps.Copy(v.defined, opts.Coming.Kinds)
	maps.Copy(v.created, opts.Coming.Created)
	v.earlier = sync.OnceValue(func() map[resource.ID][]resource.Resource { return lo.GroupBy(opts.Earlier(), lineage) })
	v.onlyReads = sync.OnceValue(func() bool { return onlyReads(ctx, opts.Writer) })
	var existing []resource.Resource
	for _, op := range writes {
		if opts.Writer.Seen.Meta(op.Resource) == nil {
			v.created[op.Resource] = true
		} else if opts.Diffs {
			existing = append(existing, *op.Manifest)
		}
		if op.Resource.IsCRD() {
			for _, kind := range api.DefinedBy(op.Manifest.Object) {
				v.defined[kind.GroupKind()] = true
			}
		}
	}
	var err error
	v.live, err = observe.Read(ctx, opts.Writer.Client, api.Whole(), observe.Label(p.Release.Name), existing)
	return v, err
}

func (v *previewer) try(ctx context.Context, op operation.Operation) (outcome, error) {
	client := v.Writer.Client
	kind, err := client.Kind(ctx, op.Manifest.Object.GroupVersionKind())
	target := Object{
		Resource: op.Manifest, Kind: kind, Exists: op.Kind == operation.Update,
		Earlier: op.Earlier, Restore: v.restores, Adopting: op.Adopt && v.adopting,
	}
	var result outcome
	var after api.Object
	switch {
	case api.IsNotServed(err) || v.created[guard.Namespace(op.Resource.Namespace)]:
		result.unchecked, err = true, nil
	case err != nil:
		return result, err
	case op.Kind == operation.Create && v.Writer.Seen.Meta(op.Resource) != nil:
		after, err = v.replacement(ctx, target)
	default:
		after, err = v.dryRun(ctx, target)
		if Immutable(err) && op.Manifest.Policy.Recreate != "" {
			result.recreated = v.Clean(Explain(err, op.Manifest))
			after, err = v.replacement(ctx, target)
		}
	}

	var status apierrors.APIStatus
	switch {
	case err == nil:
	case !errors.As(err, &status) || ctx.Err() != nil:
		return result, err
	case v.Diffs && lacksRight(err) && v.onlyReads():
		result.unchecked, result.forbidden = true, true
	case v.tooEarly(op, err):
		result.unchecked = true
	default:
		result.refusal = v.Clean(Explain(err, op.Manifest))
	}
	if v.Diffs {
		result.diff = v.diff(op, target, after, target.Exists && result.recreated == "")
	}
	return result, nil
}

func (v *previewer) dryRun(ctx context.Context, target Object) (after api.Object, err error) {
	var final error
	err = v.Writer.Client.RetryConflicts(ctx, func() (err error) {
		after, err = v.Writer.DryRun(ctx, target)
		if webhookDown(err) {
			// This very plan may be what brings the webhook's backend up.
			final, err = err, nil
		}
		return err
	})
	return after, errors.Join(err, final)
}

// replacement checks an object that is deleted first. The server has no dry run
// for that, so the result is unknown and the manifest stands in for it.
func (v *previewer) replacement(ctx context.Context, target Object) (api.Object, error) {
	if after, err := v.dryRun(ctx, target); err == nil || webhookDown(err) {
		return after, err
	}
	return nil, v.Writer.CheckReplacement(ctx, target)
}

// tooEarly reports whether a refusal may be for want of an earlier step of the plan.
func (v *previewer) tooEarly(op operation.Operation, err error) bool {
	if v.defined[op.Resource.GroupKind()] || webhookDown(err) || v.takers[op.Resource] && Taken(err) ||
		strings.Contains(err.Error(), "does not support dry run") {
		return true
	}
	if !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
		return false
	}
	// Admission refuses a reference to an account, a role or a class that does not exist yet.
	text := err.Error()
	return slices.ContainsFunc([]string{"error looking up service account", "no PriorityClass with name", "status unknown for quota"},
		func(part string) bool { return strings.Contains(text, part) }) ||
		lo.SomeBy(lo.Keys(v.created), func(id resource.ID) bool {
			return v.created[id] && id != op.Resource && strings.Contains(text, `"`+id.Name+`" not found`)
		})
}

// diff gives the changed fields. after is nil if the server has not said what the object becomes.
func (v *previewer) diff(op operation.Operation, target Object, after api.Object, inPlace bool) []plan.FieldDiff {
	if op.Hook != "" {
		if diffs, found := v.hookDiff(op.Manifest); found {
			return diffs
		}
	}
	before := v.live[op.Resource]
	policy := Hiding(op.Manifest.Policy, before)
	switch {
	case before == nil:
		// The server's defaults would bury what the author wrote.
		after = v.Writer.Marked(target)
	case after == nil:
		after = v.Writer.Marked(target).DeepCopy()
		for _, path := range v.Writer.Seen.LeftAlone(op.Manifest) {
			if inPlace {
				path.Copy(after.Object, before.Object)
			}
		}
		before = v.within(before, after, op.Manifest)
	}
	return v.scrubbed(diff.Objects(before, after, policy))
}

func (v *previewer) scrubbed(diffs []plan.FieldDiff) []plan.FieldDiff {
	for i, d := range diffs {
		diffs[i].Before, diffs[i].After = v.Scrub(d.Before), v.Scrub(d.After)
	}
	return diffs
}

// Hiding adds to a policy what the live object calls sensitive: a change that takes
// a secret out of a manifest takes its annotation out too.
func Hiding(policy resource.Policy, live api.Object) resource.Policy {
	if live == nil {
		return policy
	}
	annotations := lo.PickBy(live.GetAnnotations(), func(key, _ string) bool { return strings.Contains(key, "/sensitive") })
	if len(annotations) == 0 {
		return policy
	}
	bearer := &unstructured.Unstructured{}
	bearer.SetGroupVersionKind(live.GroupVersionKind())
	bearer.SetName(live.GetName())
	bearer.SetAnnotations(annotations)
	set, err := resource.FromObjects(bearer)
	// An annotation that cannot be read meant to hide something.
	policy.Sensitive = policy.Sensitive || err != nil
	for _, r := range set.Resources {
		policy.Sensitive = policy.Sensitive || r.Policy.Sensitive
		policy.SensitivePaths = slices.Concat(policy.SensitivePaths, r.Policy.SensitivePaths)
	}
	return policy
}

func webhookDown(err error) bool {
	return err != nil && strings.Contains(err.Error(), "failed calling webhook")
}

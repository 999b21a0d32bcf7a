package write

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	smd "sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/planrun/planrun/builder/reconcile"
	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/kube/internal/observe"
	"github.com/planrun/planrun/resource"
)

// remedy finds out why the server has refused a write, and makes it again if the cause is
// not the manifest. It asks by dry runs, so a CRD's rule or a webhook needs no table.
func (a *attempt) remedy(ctx context.Context, err error) (reply metav1.Object, _ error) {
	for _, cure := range []func(context.Context, error) (bool, error){a.dropNulls, a.readLate, a.keepAdmitted, a.clearTheWay, a.renewDefaults} {
		again, cureErr := cure(ctx, err)
		if cureErr != nil {
			return nil, cureErr
		}
		if again {
			if reply, err = a.write(ctx); !Refused(err) {
				return reply, err
			}
		}
	}
	if a.live == nil || Immutable(err) {
		return nil, err
	}
	// The create comes first: a CRD's schema that is being replaced then fails this test, and not the next.
	_, createErr := a.tryCreate(ctx, a.Object, a.edit.Desired)
	switch _, rehearsalErr := a.replace(ctx, a.edit.Merged(a.live.Object, a.gone), true); {
	case rehearsalErr == nil:
		return a.replaceAndApply(ctx)
	case !Refused(rehearsalErr):
		return nil, rehearsalErr
	case !apierrors.IsAlreadyExists(createErr) && (createErr == nil || !heldBy(a.live, createErr)), denied(err) && !a.edit.Mentions(a.live.Object, verdict(err)):
		return nil, err
	}
	// A server that takes the object as it is, and the manifest as a new object, refuses only the step between them.
	if fine, probeErr := a.accepts(ctx, a.live.Object); !fine {
		return nil, errors.Join(err, probeErr)
	}
	if again, _ := a.keepAdmitted(ctx, immutableError{err}); again {
		if reply, err = a.write(ctx); !Refused(err) {
			return reply, err
		}
	}
	return nil, immutableError{err}
}

// dropNulls removes from a custom object the nulls that its schema does not allow, as the server does in a create.
func (a *attempt) dropNulls(_ context.Context, cause error) (again bool, _ error) {
	blamed := lo.FilterMap(causes(cause), func(c metav1.StatusCause, _ int) (string, bool) { return c.Field, strings.Contains(c.Message, "null") })
	a.edit.Desired = reconcile.WithoutNulls(a.edit.Desired, func(path string) bool {
		// The server counts the items of the merged list, which may have more.
		goes := slices.ContainsFunc(blamed, func(field string) bool {
			return position.ReplaceAllString(field, "") == position.ReplaceAllString(path, "")
		})
		again = again || goes
		return goes
	})
	if again && a.live != nil {
		a.gone = a.edit.Leaving(a.live.Object)
	}
	return again, nil
}

// readLate reads the object after all.
func (a *attempt) readLate(ctx context.Context, _ error) (bool, error) {
	if a.live != nil || !a.Exists {
		return false, nil
	}
	err := a.read(ctx)
	return a.live != nil && (a.rewritten || !a.gone.Empty()), err
}

// keepAdmitted spares the immutable fields that admission rewrote when the object was created.
func (a *attempt) keepAdmitted(_ context.Context, cause error) (again bool, _ error) {
	if a.live == nil || !Immutable(cause) {
		return false, nil
	}
	if reconcile.IsJob(a.ID) {
		// The mark outweighs the history, which cannot tell how far a failed run has come.
		sent := lo.Uniq(lo.Map(a.Earlier, func(r *resource.Resource, _ int) string { return templateHash(r) }))
		if mark := a.live.GetAnnotations()[marks.Template]; mark != "" {
			sent = []string{mark}
		}
		if !slices.Equal(sent, []string{templateHash(a.Resource)}) {
			return false, nil
		}
		body := maps.Clone(a.edit.Desired)
		ownChild(body, "spec")["template"] = ownChild(maps.Clone(a.live.Object), "spec")["template"]
		a.edit.Desired = body
		a.gone = a.edit.Leaving(a.live.Object)
		return true, nil
	}
	a.edit.Desired, again = a.edit.AsAdmitted(a.live.Object)
	return again, nil
}

// clearTheWay looks for the fewest live fields that cannot stand beside the manifest's values.
func (a *attempt) clearTheWay(ctx context.Context, cause error) (bool, error) {
	// What others have added is not given up for room.
	tooBig := func(c metav1.StatusCause) bool {
		return c.Type == metav1.CauseTypeTooLong || c.Type == metav1.CauseTypeTooMany
	}
	if a.live == nil || Immutable(cause) || slices.ContainsFunc(causes(cause), tooBig) {
		return false, nil
	}
	blamed := lo.FilterMap(causes(cause), func(c metav1.StatusCause, _ int) (string, bool) { return c.Field, c.Field != "" })
	var failure error
	passes := func(content map[string]any) bool {
		fine, err := a.accepts(ctx, content)
		failure = errors.Join(failure, err)
		return fine
	}
	without := func(paths []smd.Path) bool {
		return failure == nil && passes(a.edit.Merged(a.live.Object, a.gone.Union(smd.NewSet(paths...))))
	}
	circle, found := lo.Find(a.edit.Obstacles(a.live.Object, a.gone, blamed, verdict(cause)), without)
	// If the object is refused even as it is, the manifest is not what those fields are at odds with.
	if !found || denied(cause) && !passes(a.live.Object) {
		return false, failure
	}
	obstacles := fewest(nil, circle, without)
	for _, path := range obstacles {
		if a.gone.Insert(path); a.Warn != nil && observe.Touches(a.edit.Others, path) {
			a.Warn(fmt.Sprintf("%s loses %s, which somebody else had set and which cannot stand beside the manifest's values", a.ID, path.String()[1:]))
		}
	}
	return len(obstacles) > 0, failure
}

// renewDefaults gives the blamed fields that the manifest lacks the values that a new object would get.
// The server puts some defaults back when an update leaves them out, such as a Service's IP families.
func (a *attempt) renewDefaults(ctx context.Context, cause error) (bool, error) {
	if a.live == nil || Immutable(cause) {
		return false, nil
	}
	stale := lo.FilterMap(causes(cause), func(c metav1.StatusCause, _ int) (fields.Path, bool) {
		field := position.ReplaceAllString(c.Field, "")
		names := strings.Split(field, ".")
		path, err := fields.ParsePath(field)
		return path, err == nil && fields.Map(a.edit.Desired).Get(names...) == nil && fields.Map(a.live.Object).Get(names...) != nil
	})
	if len(stale) == 0 {
		return false, nil
	}
	fresh, edit := a.asNew(ctx, a.edit.Desired), a.edit
	edit.Desired = runtime.DeepCopyJSON(edit.Desired)
	for _, path := range stale {
		path.Copy(edit.Desired, fresh)
	}
	fine, err := a.accepts(ctx, edit.Merged(a.live.Object, a.gone))
	if fine {
		a.edit = edit
	}
	return fine, err
}

// fewest returns those of the candidates without which enough fails, given that it holds for
// all of them with the rest. Where either of two would do, it is the later.
func fewest(rest, candidates []smd.Path, enough func([]smd.Path) bool) []smd.Path {
	switch {
	case enough(rest):
		return nil
	case len(candidates) == 1:
		return candidates
	}
	front, back := candidates[:len(candidates)/2], candidates[len(candidates)/2:]
	front = fewest(slices.Concat(rest, back), front, enough)
	return slices.Concat(front, fewest(slices.Concat(rest, front), back, enough))
}

// accepts asks whether the live object could be given that content. The dry run is not bound to the
// object's version, so that a controller's new status does not make a search start over.
func (a *attempt) accepts(ctx context.Context, content map[string]any) (bool, error) {
	_, err := a.replace(ctx, content, true)
	return err == nil, lo.Ternary(Refused(err), nil, err)
}

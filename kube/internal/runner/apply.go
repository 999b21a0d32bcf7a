package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/builder/reconcile"
	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/kube/internal/observe"
	"github.com/planrun/planrun/kube/internal/watch"
	"github.com/planrun/planrun/kube/internal/write"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// patientWrites is how often a write is bound to a version of the object before
// it is bound only to its UID: a controller may change the status faster than a round trip.
const patientWrites = 3

var (
	errLeaving = errors.New("the object is being deleted")
	// errLeftAlone ends the creation of an object that is never updated, and that someone else has made meanwhile.
	errLeftAlone = errors.New("the object exists, and is left as it is")
)

// apply makes one attempt at a create or an update.
func (r *Runner) apply(ctx context.Context, op operation.Operation) error {
	if op.Manifest == nil {
		return errors.New("the operation has no manifest")
	}
	target, err := r.writable(ctx, op)
	if err != nil {
		return r.retry(op, err)
	}
	runsOnce := op.Hook != "" && op.Resource.RunsOnce()
	var noting errgroup.Group
	if runsOnce {
		noting.Go(func() error { return r.ledger.noteHook(ctx, op, release.HookRunning, "") })
	}
	// A Job with a TTL may be gone before a kill is noticed, so its start is noted first.
	if reconcile.Expires(op.Manifest) && noting.Wait() != nil {
		return noting.Wait()
	}

	live, err := r.sendOwn(ctx, op, target)
	if noted := noting.Wait(); err == nil && noted != nil {
		return noted
	}
	switch {
	case errors.Is(err, errLeftAlone):
		r.update(op.Resource, func(o *object) { *o = object{uid: live.GetUID()} })
		return nil
	case write.Immutable(err) && op.Kind == operation.Update && op.Manifest.Policy.Recreate != "" && op.For == resource.ID{}:
		return r.refusedAsImmutable(op, err)
	case errors.Is(err, errLeaving), err == nil && live.GetDeletionTimestamp() != nil && !runsOnce:
		// A write is lost with the object, so it is made again afterwards.
		r.update(op.Resource, func(o *object) { *o = object{uid: live.GetUID(), replaced: true} })
		return &operation.Again{Cause: errLeaving, Wait: func(ctx context.Context) error { return r.awaitAbsence(ctx, op, live.GetUID()) }}
	case err != nil:
		return r.retry(op, err)
	}

	hash, stamp := r.seen.Hash(op.Manifest, live), observe.Stamp(op.Resource, live)
	r.update(op.Resource, func(o *object) {
		*o = object{uid: live.GetUID(), version: live.GetResourceVersion(), written: true, created: op.Kind == operation.Create, fields: hash, stamp: stamp}
		if op.Resource.IsCRD() {
			r.crdWritten = time.Now()
		}
	})
	if _, awaited := r.stage.awaited[op.Resource]; op.Hook != "" && !awaited {
		return r.ledger.noteHook(ctx, op, release.HookSucceeded, live.GetUID())
	}
	return nil
}

func (r *Runner) writable(ctx context.Context, op operation.Operation) (write.Object, error) {
	kind, err := r.client.Kind(ctx, op.Manifest.Object.GroupVersionKind())
	return write.Object{
		Resource: op.Manifest, Kind: kind, HookRun: r.ledger.hookRun(op.Hook), Earlier: op.Earlier, Restore: r.ledger.action == resource.Rollback,
		Exists: op.Kind == operation.Update && !r.object(op.Resource).replaced,
	}, err
}

// sendOwn applies the object only over a version of it that is known to be the
// release's to write. The server refuses any other, and only then is it read.
func (r *Runner) sendOwn(ctx context.Context, op operation.Operation, target write.Object) (metav1.Object, error) {
	observed := ""
	if target.Exists {
		observed = lo.FromPtr(r.seen.Meta(op.Resource)).ResourceVersion
	}
	target.Version = cmp.Or(r.object(op.Resource).version, observed, write.NoVersion)
	for attempt := 1; ; attempt++ {
		reply, err := r.send(ctx, op, target)
		if !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) || attempt > patientWrites {
			return reply, err
		}
		live, found, readErr := api.In(r.client, api.Metadata(), target.Kind, op.Resource.Namespace).Get(ctx, op.Resource.Name)
		switch {
		case !found:
			// The conflict is over something else, such as a quota's status.
			return nil, cmp.Or(readErr, err)
		case op.Kind == operation.Create && op.Resource.RunsOnce() && r.guard.Owns(observe.Live(live), false) && !r.wasDeleted(live.UID):
			// An earlier attempt has made it, and its reply was lost.
			return live, nil
		case live.DeletionTimestamp != nil:
			return live, errLeaving
		case r.mayWrite(op, live):
		case op.Manifest.Policy.CreateOnly && !op.Resource.RunsOnce():
			return live, errLeftAlone
		default:
			return nil, taken(op, live)
		}
		r.update(op.Resource, func(o *object) { o.version = live.ResourceVersion })
		if target.Exists, target.Version = true, live.ResourceVersion; attempt == patientWrites {
			target.Version, target.UID = "", live.UID
		}
	}
}

// mayWrite reports whether a live object is the release's, or the very one that the plan was allowed to take.
func (r *Runner) mayWrite(op operation.Operation, object api.Meta) bool {
	live := observe.Live(object)
	if r.guard.Owns(live, false) || r.guard.MayShare(op.Manifest, live) {
		return true
	}
	owner, namespace := guard.Owner(live)
	seen := r.seen.Meta(op.Resource)
	if seen == nil || seen.UID != live.UID {
		return owner == "" && guard.Furniture(op.Resource)
	}
	before, beforeNamespace := guard.Owner(observe.Live(seen))
	return owner == "" || owner == before && namespace == beforeNamespace
}

func taken(op operation.Operation, live api.Meta) error {
	who, did := "somebody else", "created"
	if name, namespace := guard.Owner(observe.Live(live)); name != "" {
		who = fmt.Sprintf("release %q in namespace %q", name, namespace)
	}
	if live.UID == op.UID {
		did = "took"
	}
	return fmt.Errorf("%s %s it during the deploy, and it was left as it is; --adopt takes it over in the next run", who, did)
}

// send applies the object. One that is ready by existing needs only its metadata
// back; any other is watched from before the write, and the reply is its first state.
func (r *Runner) send(ctx context.Context, op operation.Operation, target write.Object) (metav1.Object, error) {
	if !r.stage.awaited[target.ID] {
		return r.writer.Apply(ctx, target, false)
	}
	board := r.hub.Board(target.Kind, target.ID.Namespace)
	if err := board.Open(ctx); err != nil {
		return nil, err
	}
	cell := board.Cell(target.ID.Name, true)
	if target.ID.RunsOnce() {
		// Its pods may come and go within moments, and they are the evidence.
		// The wait reports it if they cannot be watched.
		_ = r.stage.children[target.ID].Open(ctx)
		if started := r.startedAlready(op, cell); started != nil {
			return started, nil
		}
	}
	reply, err := r.writer.Apply(ctx, target, true)
	if live, ok := reply.(api.Object); ok {
		cell.Offer(live)
	}
	return reply, err
}

// startedAlready finds the Job that an earlier attempt made, although its reply was
// lost. It may have ended and expired since, and another apply would run it again.
func (r *Runner) startedAlready(op operation.Operation, cell *watch.Cell) api.Object {
	hookRun := r.ledger.hookRun(op.Hook)
	r.mu.Lock()
	defer r.mu.Unlock()
	if op.Kind != operation.Create && hookRun == "" || r.backoffs[op.ID] == nil {
		return nil
	}
	return cell.Find(func(o api.Object) bool {
		annotations := o.GetAnnotations()
		return annotations[marks.HookRun] == hookRun && r.guard.Owns(resource.Live{Annotations: annotations}, false) &&
			o.GetUID() != op.UID && o.GetUID() != lo.FromPtr(r.seen.Meta(op.Resource)).UID && !r.deleted[o.GetUID()]
	})
}

// refusedAsImmutable hands over to the operations that recreate the object, if the plan has them.
func (r *Runner) refusedAsImmutable(op operation.Operation, refusal error) error {
	r.recall()
	why := write.Explain(refusal, op.Manifest)
	if !r.stage.recreatable[op.Resource] {
		op.Cause = operation.CauseRecreate
		if live := r.seen.Meta(op.Resource); live != nil {
			why += ". It cannot be recreated: " + cmp.Or(r.guard.Judge(observe.Request(op, live, guard.Impact{})).Reason, "objects that must stay would go with it")
		}
		return r.fail(op, refusal, why)
	}
	r.update(op.Resource, func(o *object) { o.immutable = why })
	return nil
}

// takeOver makes planrun the manager of what earlier deploy tools wrote.
func (r *Runner) takeOver(ctx context.Context, op operation.Operation) error {
	target, err := r.writable(ctx, op)
	if err != nil {
		return r.retry(op, err)
	}
	version, err := r.writer.TakeOver(ctx, target, op.Adopt)
	switch {
	case err != nil:
		return fmt.Errorf("take over its fields: %w", err)
	case version == "" && op.If != "":
		return operation.ErrUnneeded
	}
	r.update(op.Resource, func(o *object) { o.version = version })
	return nil
}

// restart creates a hook again that was running when the plan was made, if it is
// gone with its outcome unseen. The builder does the same for one that went earlier.
func (r *Runner) restart(ctx context.Context, op operation.Operation) error {
	if !r.object(op.Resource).replaced {
		target, err := r.target(ctx, op)
		if err == nil {
			err = target.Cell.Load(ctx)
		}
		if err != nil {
			return err
		}
		if last, gone := target.Cell.State(op.UID); !gone || last != nil || target.Cell.Recall(ctx, op.UID, op.ResourceVersion) {
			return operation.ErrUnneeded
		}
		r.update(op.Resource, func(o *object) { o.replaced = true })
		r.waiter.Listener.Warning(fmt.Sprintf("%s runs again for %s: it was started, and vanished before its outcome was seen", op.Resource, op.Hook))
	}
	return r.apply(ctx, op)
}

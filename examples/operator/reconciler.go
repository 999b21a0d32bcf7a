package main

import (
	"context"
	"errors"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

const finalizer = "example.planrun.dev/uninstall"

// reconciler keeps no state of its own: one deployer serves every release.
type reconciler struct {
	client   client.Client
	deployer *deploy.Deployer
	// interval is how often drift is repaired and a failed deploy is tried again.
	interval time.Duration
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	object := &Release{}
	if err := r.client.Get(ctx, req.NamespacedName, object); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if object.DeletionTimestamp != nil {
		return reconcile.Result{}, r.uninstall(ctx, object)
	}
	if controllerutil.AddFinalizer(object, finalizer) {
		if err := r.client.Update(ctx, object); err != nil {
			return reconcile.Result{}, err
		}
	}

	revision, err := r.apply(ctx, object)
	again := reconcile.Result{RequeueAfter: r.interval}
	switch {
	case err == nil:
		return again, r.report(ctx, object, revision, "Deployed", nil)
	case errors.Is(err, deploy.ErrInvalid):
		return again, r.report(ctx, object, revision, "Invalid", err)
	case errors.Is(err, deploy.ErrFailed):
		return again, r.report(ctx, object, revision, "Failed", err)
	case errors.Is(err, deploy.ErrTimedOut):
		return again, r.report(ctx, object, revision, "TimedOut", err)
	}
	// Locked, unreachable or shutting down: the queue backs off and tries again.
	return reconcile.Result{}, errors.Join(err, r.report(ctx, object, revision, "Retrying", err))
}

// apply returns the revision that the release is at afterwards.
func (r *reconciler) apply(ctx context.Context, object *Release) (int, error) {
	set, err := resource.Read("spec.manifests", strings.NewReader(object.Spec.Manifests))
	if err != nil {
		return object.Status.Revision, err
	}
	result, err := r.deployer.Apply(ctx, releaseOf(object), set.Resources, deploy.Options{})
	if result == nil {
		return object.Status.Revision, err
	}
	return result.Release.Revision, err
}

func (r *reconciler) uninstall(ctx context.Context, object *Release) error {
	if !controllerutil.ContainsFinalizer(object, finalizer) {
		return nil
	}
	_, err := r.deployer.Uninstall(ctx, releaseOf(object), deploy.Options{})
	// A name that no release can have was never installed.
	if err != nil && !errors.Is(err, release.ErrNotFound) && release.ValidateName(object.Name) == nil {
		return errors.Join(err, r.report(ctx, object, object.Status.Revision, "UninstallFailed", err))
	}
	controllerutil.RemoveFinalizer(object, finalizer)
	return client.IgnoreNotFound(r.client.Update(ctx, object))
}

// report sets the Ready condition. A failure's text names the root cause first.
func (r *reconciler) report(ctx context.Context, object *Release, revision int, reason string, failure error) error {
	condition := metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: reason, ObservedGeneration: object.Generation}
	if failure != nil {
		condition.Status, condition.Message = metav1.ConditionFalse, failure.Error()
	}
	before := object.DeepCopy()
	object.Status.Revision = revision
	if !meta.SetStatusCondition(&object.Status.Conditions, condition) && revision == before.Status.Revision {
		return nil
	}
	return client.IgnoreNotFound(r.client.Status().Patch(ctx, object, client.MergeFrom(before)))
}

func releaseOf(object *Release) deploy.Release {
	return deploy.Release{Name: object.Name, Namespace: object.Namespace}
}

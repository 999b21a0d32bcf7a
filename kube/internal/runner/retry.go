package runner

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/planrun/planrun/builder/guard"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/kube/internal/write"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/resource"
)

const (
	// catchUpTime is how long controllers and the server's caches get to act on an earlier write.
	catchUpTime = 30 * time.Second
	// schemaTime is how long the server may still check against a CRD's old schema.
	schemaTime = 3 * time.Second
	// handoverTime is how long a port or a host may still count as taken.
	handoverTime = 5 * time.Second
)

// retry turns a passing error into another attempt, made after a back-off that
// holds no slot, and a lasting one into the operation's failure.
func (r *Runner) retry(op operation.Operation, err error) error {
	r.mu.Lock()
	backoff := r.backoffs[op.ID]
	if backoff == nil {
		backoff = &api.Backoff{}
		r.backoffs[op.ID] = backoff
	}
	newSchema := r.stage.defined[op.Resource.GroupKind()] && time.Since(r.crdWritten) < schemaTime
	r.mu.Unlock()
	// When another release has written the CRD is not known here, but it was before the first attempt.
	newSchema = newSchema || r.coming.Kinds[op.Resource.GroupKind()] && backoff.Age() < schemaTime

	stale := newSchema && (apierrors.IsInvalid(err) || strings.Contains(err.Error(), "not declared in schema"))
	// A webhook's cache, or the allocator of ports, may not know yet that the holder has let go.
	_, takes := r.stage.takers[op.Resource]
	stale = stale || takes && op.Writes() && write.Taken(err) && backoff.Age() < handoverTime
	if stale || apierrors.IsConflict(err) || r.client.Passing(err, backoff.Age()) || (backoff.Age() < catchUpTime && r.catchingUp(op, err)) {
		if api.IsNotServed(err) {
			r.client.Rediscover()
		}
		return &operation.Again{Cause: err, Wait: func(ctx context.Context) error {
			if ended := r.client.Pause(ctx, backoff, fmt.Errorf("%s: %w", op, err)); ended != nil {
				return r.fail(op, ended, err.Error())
			}
			return nil
		}}
	}
	if op.Writes() {
		return r.fail(op, err, write.Explain(err, op.Manifest))
	}
	return err
}

// catchingUp reports whether the cluster refuses only because it has not yet
// acted on something that exists already.
func (r *Runner) catchingUp(op operation.Operation, err error) bool {
	switch text := err.Error(); {
	case api.IsNotServed(err):
		return true
	case apierrors.IsNotFound(err):
		return r.definedHere(op.Resource)
	case apierrors.IsForbidden(err):
		return strings.Contains(text, "status unknown for quota") || strings.Contains(text, "error looking up service account") ||
			strings.Contains(text, "no PriorityClass with name")
	}
	return false
}

// definedHere reports whether the plan brings the object's kind or its Namespace.
func (r *Runner) definedHere(id resource.ID) bool {
	return r.stage.defined[id.GroupKind()] || r.stage.namespaces[id.Namespace] || r.coming.Kinds[id.GroupKind()] || r.coming.Created[guard.Namespace(id.Namespace)]
}

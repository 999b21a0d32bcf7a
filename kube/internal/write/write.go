// Package write turns a stored manifest into one server-side apply.
package write

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/kube/internal/managed"
	"github.com/planrun/planrun/kube/internal/observe"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// Writer writes the objects of one release.
type Writer struct {
	Client  *api.Client
	Seen    *observe.Observation
	Release release.Key
}

// Object is one object to write.
type Object struct {
	*resource.Resource
	Kind api.Kind
	// HookRun is the value of marks.HookRun, for a hook.
	HookRun string
	// Exists is set if the write is an update.
	Exists bool
	// Version is the resourceVersion that a live object must have, or empty for any.
	// An object that is missing is created whatever it says.
	Version string
}

// NoVersion is a [Object.Version] that no object has, so that an apply can only create.
const NoVersion = "1"

func (o Object) path() string { return o.Kind.Path(o.ID.Namespace, o.ID.Name) }

// Apply makes one attempt, and returns the reply in the form that accept asks for.
// Fields that others have taken are taken back: the manifest is the source.
func (w Writer) Apply(ctx context.Context, o Object, accept string, dryRun bool) ([]byte, error) {
	body, err := w.body(ctx, o)
	if err != nil {
		return nil, err
	}
	query := w.query(dryRun)
	query.Set("force", "true")
	// An apply rejects unknown fields whatever this says. Any other value only makes
	// the server parse the body a second time, for repeated keys that a map cannot have.
	query.Set("fieldValidation", "Ignore")
	return w.Client.Once(ctx, api.Request{
		Method: http.MethodPatch, Path: o.path(), Query: query,
		ContentType: string(types.ApplyYAMLPatchType), Accept: accept, Body: body,
	})
}

// CheckReplacement asks whether the object could be created if the present one
// were gone. The server validates and admits before it looks for the name.
func (w Writer) CheckReplacement(ctx context.Context, o Object) error {
	o.Exists = false
	body, err := w.body(ctx, o)
	if err != nil {
		return err
	}
	err = w.Client.RetryConflicts(ctx, func() error {
		_, err := w.Client.Once(ctx, api.Request{Method: http.MethodPost, Path: o.Kind.Path(o.ID.Namespace, ""), Query: w.query(true), Body: body})
		return err
	})
	if err == nil || apierrors.IsAlreadyExists(err) {
		return nil
	}
	if present, found, _ := api.In(w.Client, api.Whole(), o.Kind, o.ID.Namespace).Get(ctx, o.ID.Name); found && heldBy(present, err) {
		return nil
	}
	return err
}

// TakeOver makes planrun the owner of what earlier deploy tools wrote, so that
// the next apply removes the keys that have left the manifest. It returns the
// object's new version, or "" if there was nothing to take.
func (w Writer) TakeOver(ctx context.Context, o Object, adopting bool) (version string, err error) {
	manager := w.Client.FieldManager()
	seen := w.Seen.Meta(o.ID)
	live := seen
	err = w.Client.RetryConflicts(ctx, func() error {
		// Another object of the name, or one that has changed hands, is not the one to take.
		if live == nil || live.UID != seen.UID || live.Annotations[marks.ReleaseName] != seen.Annotations[marks.ReleaseName] ||
			!managed.HasPredecessor(live.ManagedFields, manager, adopting) {
			return nil
		}
		patch, err := managed.TakeOver(live, manager, adopting)
		if err != nil {
			return err
		}
		reply, err := api.Metadata().Decode(w.Client.Once(ctx, api.Request{
			Method: http.MethodPatch, Path: o.path(), Query: url.Values{"fieldManager": {manager}},
			ContentType: string(types.JSONPatchType), Accept: api.Metadata().Accept(), Body: patch,
		}))
		switch {
		case err == nil:
			version = reply.ResourceVersion
		case apierrors.IsNotFound(err):
			return nil
		case apierrors.IsConflict(err):
			fresh, _, getErr := api.In(w.Client, api.Metadata(), o.Kind, o.ID.Namespace).Get(ctx, o.ID.Name)
			if getErr != nil {
				return getErr
			}
			live = fresh
		}
		return err
	})
	return version, err
}

func (w Writer) query(dryRun bool) url.Values {
	query := url.Values{"fieldManager": {w.Client.FieldManager()}, "fieldValidation": {"Strict"}}
	if dryRun {
		query.Set("dryRun", "All")
	}
	return query
}

func (w Writer) body(ctx context.Context, o Object) ([]byte, error) {
	object := w.Marked(o)
	if o.Exists {
		var err error
		if object, err = w.leaveAlone(ctx, o, object); err != nil {
			return nil, err
		}
	}
	if o.Version != "" {
		object.SetResourceVersion(o.Version)
	}
	body, err := json.Marshal(object.Object)
	return yamlSafe(body), err
}

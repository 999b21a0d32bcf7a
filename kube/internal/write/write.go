// Package write brings an object to its stored manifest: by one server-side apply if that is
// enough, and otherwise by first seizing the fields that must go. [Preview] does the same by dry runs.
package write

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/planrun/planrun/internal/marks"
	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/kube/internal/observe"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

// Writer writes the objects of one release.
type Writer struct {
	Client  *api.Client
	Seen    *observe.Observation
	Release release.Key
	// Warn, unless it is nil, hears of each field of another manager that had to go.
	Warn func(string)
}

// Object is one object to write.
type Object struct {
	*resource.Resource
	Kind api.Kind
	// HookRun is the value of marks.HookRun, for a hook.
	HookRun string
	// Exists is set if the write is an update.
	Exists bool
	// Earlier is [operation.Operation.Earlier], and Restore is set in a rollback.
	Earlier []*resource.Resource
	Restore bool
	// Adopting makes a dry run act as if the fields of other deploy tools had been taken over.
	Adopting bool
	// Version is the resourceVersion that a live object must have, or empty for any.
	// An object that is missing is created whatever it says.
	Version string
	// UID, if Version is empty, is the only object that may be written.
	UID types.UID
}

// NoVersion is a [Object.Version] that no object has, so that an apply can only create.
const NoVersion = "1"

func (o Object) path() string { return o.Kind.Path(o.ID.Namespace, o.ID.Name) }

func (o Object) groupResource() schema.GroupResource {
	return schema.GroupResource{Group: o.Kind.Group, Resource: o.Kind.Plural}
}

func (o Object) changedHands() error {
	return apierrors.NewConflict(o.groupResource(), o.ID.Name, errors.New("it has changed hands"))
}

// Apply makes one attempt. The reply is an [api.Object] if whole is set, and may be only its metadata otherwise.
// Fields that others have taken are taken back: the manifest is the source.
func (w Writer) Apply(ctx context.Context, o Object, whole bool) (metav1.Object, error) {
	return newAttempt(w, o, false, whole).run(ctx)
}

// DryRun returns the object as [Writer.Apply] would leave it.
func (w Writer) DryRun(ctx context.Context, o Object) (api.Object, error) {
	reply, err := newAttempt(w, o, true, true).run(ctx)
	object, _ := reply.(api.Object)
	return object, err
}

// send is one server-side apply.
func (w Writer) send(ctx context.Context, o Object, object map[string]any, accept string, dryRun bool) ([]byte, error) {
	object = maps.Clone(object)
	if o.Version != "" {
		ownChild(object, "metadata")["resourceVersion"] = o.Version
	} else if o.UID != "" {
		ownChild(object, "metadata")["uid"] = o.UID
	}
	body, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	query := w.query(dryRun)
	query.Set("force", "true")
	// An apply rejects unknown fields whatever this says. Any other value only makes
	// the server parse the body a second time, for repeated keys that a map cannot have.
	query.Set("fieldValidation", "Ignore")
	reply, err := w.Client.Once(ctx, api.Request{
		Method: http.MethodPatch, Path: o.path(), Query: query,
		ContentType: string(types.ApplyYAMLPatchType), Accept: accept, Body: yamlSafe(body),
	})
	// The server takes another object's UID for a change of an immutable field.
	if o.UID != "" && apierrors.IsInvalid(err) && strings.Contains(err.Error(), "metadata.uid") {
		return nil, o.changedHands()
	}
	// Kubernetes 1.30 gives no cause when an apply lacks the right to create.
	if apierrors.IsForbidden(err) && strings.HasSuffix(err.Error(), "is forbidden: ") {
		return nil, apierrors.NewForbidden(o.groupResource(), o.ID.Name, fmt.Errorf("the user cannot create resource %q", o.Kind.Plural))
	}
	return reply, err
}

// CheckReplacement asks whether the object could be created if the present one
// were gone. The server validates and admits before it looks for the name.
func (w Writer) CheckReplacement(ctx context.Context, o Object) error {
	o.Exists = false
	_, err := w.tryCreate(ctx, o, w.Marked(o).Object)
	if err == nil || apierrors.IsAlreadyExists(err) {
		return nil
	}
	if present, found, _ := api.In(w.Client, api.Whole(), o.Kind, o.ID.Namespace).Get(ctx, o.ID.Name); found && heldBy(present, err) {
		return nil
	}
	return err
}

// tryCreate is the dry run of a plain create.
func (w Writer) tryCreate(ctx context.Context, o Object, object map[string]any) (created api.Object, err error) {
	body, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	err = w.Client.RetryConflicts(ctx, func() (err error) {
		created, err = api.Whole().Decode(w.Client.Once(ctx, api.Request{Method: http.MethodPost, Path: o.Kind.Path(o.ID.Namespace, ""), Query: w.query(true), Body: body}))
		return err
	})
	return created, err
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
			!observe.HasPredecessor(live.ManagedFields, manager, adopting) {
			return nil
		}
		entries, err := observe.TakeOver(live.ManagedFields, manager, adopting)
		if err != nil {
			return err
		}
		reply, err := api.Metadata().Decode(w.patch(ctx, o, live.ResourceVersion, api.Metadata().Accept(), false, step{"add", managedFields, entries}))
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

// step is one operation of a JSON patch.
type step struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

const managedFields = "/metadata/managedFields"

// patch changes the object, provided that it still has that resourceVersion or it is a dry run.
func (w Writer) patch(ctx context.Context, o Object, version, accept string, dryRun bool, steps ...step) ([]byte, error) {
	if !dryRun {
		// "replace" makes a changed object a conflict, where "test" would make it invalid.
		steps = append(steps, step{"replace", "/metadata/resourceVersion", version})
	}
	body, err := json.Marshal(steps)
	if err != nil {
		return nil, err
	}
	return w.Client.Once(ctx, api.Request{
		Method: http.MethodPatch, Path: o.path(), Query: w.query(dryRun), ContentType: string(types.JSONPatchType), Accept: accept, Body: body,
	})
}

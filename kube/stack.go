package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planrun/planrun/kube/internal/api"
	"github.com/planrun/planrun/kube/internal/observe"
)

// A stack's record is a Secret, like a release's, so that it needs no further rights.
const (
	stackPrefix = "planrun.stack."
	stackLabel  = "planrun.dev/stack"
	stackType   = "planrun.dev/stack"
	stackKey    = "stack"
)

func (c *Cluster) client() *api.Client { return c.connection.NewClient("", api.Listener{}) }

func (c *Cluster) secrets(namespace string) api.Collection[*corev1.Secret] {
	return api.In(c.client(), api.Secrets(), api.SecretKind, namespace)
}

// contentOf is nil only for a record that does not exist.
func contentOf(secret *corev1.Secret) []byte {
	if secret == nil {
		return nil
	}
	return append([]byte{}, secret.Data[stackKey]...)
}

// ReadStack returns the record of a stack, or nil if there is none.
func (c *Cluster) ReadStack(ctx context.Context, namespace, name string) ([]byte, error) {
	secret, _, err := c.secrets(namespace).Get(ctx, stackPrefix+name)
	if err != nil {
		return nil, fmt.Errorf("read the stack's record: %w", err)
	}
	return contentOf(secret), nil
}

// ListStacks returns the records of all stacks or, for a user who may not list
// them all, of those in one namespace.
func (c *Cluster) ListStacks(ctx context.Context, namespace string) ([][]byte, error) {
	secrets, _, err := c.secrets("").Labelled(stackLabel).List(ctx)
	if api.Denied(err) {
		secrets, _, err = c.secrets(namespace).Labelled(stackLabel).List(ctx)
	}
	if err != nil && !api.Denied(err) {
		return nil, fmt.Errorf("list the records of stacks: %w", err)
	}
	return lo.Map(secrets, func(secret *corev1.Secret, _ int) []byte { return contentOf(secret) }), nil
}

// EditStack replaces a stack's record by what edit makes of it; nil is a record
// that does not exist. If someone else writes it in between, edit is asked again.
func (c *Cluster) EditStack(ctx context.Context, namespace, name string, edit func([]byte) ([]byte, error)) error {
	secrets := c.secrets(namespace)
	err := secrets.Client.RetryConflicts(ctx, func() error {
		secret, found, err := secrets.Get(ctx, stackPrefix+name)
		if err != nil {
			return err
		}
		content, err := edit(contentOf(secret))
		if err != nil || bytes.Equal(content, contentOf(secret)) {
			return err
		}
		request := api.Request{Method: http.MethodPut, Path: api.SecretKind.Path(namespace, stackPrefix+name)}
		if !found {
			request = api.Request{Method: http.MethodPost, Path: api.SecretKind.Path(namespace, "")}
			secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: stackPrefix + name, Labels: map[string]string{stackLabel: name}}, Type: stackType}
		}
		if secret.Data = map[string][]byte{stackKey: content}; content != nil {
			request.Body, err = json.Marshal(secret)
		} else {
			request.Method = http.MethodDelete
			request.Body, err = json.Marshal(metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &secret.ResourceVersion}})
		}
		if err == nil {
			_, err = secrets.Client.Once(ctx, request)
		}
		if apierrors.IsAlreadyExists(err) || found && apierrors.IsNotFound(err) {
			return apierrors.NewConflict(corev1.Resource("secrets"), secret.Name, err)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("write the stack's record: %w", err)
	}
	return nil
}

// LacksNamespace reports whether a namespace is known not to exist. A user who may not ask gets false.
func (c *Cluster) LacksNamespace(ctx context.Context, name string) (bool, error) {
	seen := observe.New(c.client(), "")
	err := seen.AddHome(ctx, name, false)
	return seen.HomeMissing(), err
}

// CreateNamespace creates a namespace, unless it exists.
func (c *Cluster) CreateNamespace(ctx context.Context, name string) error {
	body, err := json.Marshal(corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	if err == nil {
		_, err = c.client().Do(ctx, api.Request{Method: http.MethodPost, Path: api.NamespaceKind.Path("", ""), Body: body})
	}
	return lo.Ternary(apierrors.IsAlreadyExists(err), nil, err)
}

// Identity returns a text that is the same for two connections to one cluster.
func (c *Cluster) Identity(ctx context.Context) (string, error) {
	names, err := observe.Identity(ctx, c.client())
	return lo.FirstOrEmpty(names), err
}

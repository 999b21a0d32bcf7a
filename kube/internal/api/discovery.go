package api

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/singleflight"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// notServedError is a kind, or a version of it, that the cluster does not have.
type notServedError struct{ schema.GroupVersionKind }

func (e *notServedError) Error() string {
	return fmt.Sprintf("the cluster does not serve %s in %s", e.Kind, e.GroupVersion())
}

// kindCache remembers the group versions that a run has asked about. Only those
// are discovered, so a cluster's other groups, many or broken, cost nothing.
type kindCache struct {
	mu       sync.Mutex
	kinds    map[schema.GroupVersionKind]Kind
	versions map[schema.GroupVersion]bool
	flight   singleflight.Group
}

// Learn adds kinds that discovery may not show yet: those of a CRD just written.
func (c *Client) Learn(kinds ...Kind) {
	c.kinds.mu.Lock()
	defer c.kinds.mu.Unlock()
	if c.kinds.kinds == nil {
		c.kinds.kinds = map[schema.GroupVersionKind]Kind{}
	}
	for _, kind := range kinds {
		c.kinds.kinds[kind.GroupVersionKind] = kind
	}
}

// Rediscover makes the next look-up that misses ask the server again.
func (c *Client) Rediscover() {
	c.kinds.mu.Lock()
	defer c.kinds.mu.Unlock()
	c.kinds.versions = nil
}

// Kind finds exactly that version of a kind, or returns a [*NotServedError].
func (c *Client) Kind(ctx context.Context, gvk schema.GroupVersionKind) (Kind, error) {
	kind, found, asked := c.kinds.lookUp(gvk)
	if !found && !asked {
		gv := gvk.GroupVersion()
		_, err, _ := c.kinds.flight.Do(gv.String(), func() (any, error) { return nil, c.discover(ctx, gv) })
		if err != nil {
			return Kind{}, fmt.Errorf("discover %s: %w", gv, err)
		}
		kind, found, _ = c.kinds.lookUp(gvk)
	}
	if !found {
		return Kind{}, &notServedError{gvk}
	}
	return kind, nil
}

// AnyVersion finds a kind in the given version or else in another: to read or
// delete an object, any will do.
func (c *Client) AnyVersion(ctx context.Context, gvk schema.GroupVersionKind) (Kind, error) {
	if gvk.Group == "" {
		gvk.Version = "v1"
		return c.Kind(ctx, gvk)
	}
	if gvk.Version != "" {
		if kind, err := c.Kind(ctx, gvk); !IsNotServed(err) {
			return kind, err
		}
	}
	group, err := decodeOptional[metav1.APIGroup](c.Do(ctx, Request{Path: "/apis/" + gvk.Group}))
	if err != nil {
		return Kind{}, fmt.Errorf("discover %s: %w", gvk.Group, err)
	}
	for _, version := range group.Versions {
		if kind, err := c.Kind(ctx, gvk.GroupKind().WithVersion(version.Version)); !IsNotServed(err) {
			return kind, err
		}
	}
	return Kind{}, &notServedError{gvk}
}

func (k *kindCache) lookUp(gvk schema.GroupVersionKind) (kind Kind, found, asked bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	kind, found = k.kinds[gvk]
	return kind, found, k.versions[gvk.GroupVersion()]
}

func (c *Client) discover(ctx context.Context, gv schema.GroupVersion) error {
	list, err := decodeOptional[metav1.APIResourceList](c.Do(ctx, Request{Path: versionPath(gv)}))
	if err != nil {
		return err
	}
	for _, served := range list.APIResources {
		if !strings.Contains(served.Name, "/") {
			c.Learn(kindOf(gv, served, list.APIResources))
		}
	}
	c.kinds.mu.Lock()
	defer c.kinds.mu.Unlock()
	if c.kinds.versions == nil {
		c.kinds.versions = map[schema.GroupVersion]bool{}
	}
	c.kinds.versions[gv] = true
	return nil
}

func kindOf(gv schema.GroupVersion, served metav1.APIResource, siblings []metav1.APIResource) Kind {
	has := func(subresource string) bool {
		name := served.Name + "/" + subresource
		return slices.ContainsFunc(siblings, func(r metav1.APIResource) bool { return r.Name == name })
	}
	return Kind{
		GroupVersionKind: gv.WithKind(served.Kind), Plural: served.Name, Namespaced: served.Namespaced,
		HasStatus: has("status"), HasScale: has("scale"),
	}
}

// decodeOptional reads a discovery document; one that does not exist is empty.
func decodeOptional[T any, PT message[T]](body []byte, err error) (PT, error) {
	if apierrors.IsNotFound(err) {
		return new(T), nil
	}
	if err != nil {
		return nil, err
	}
	return decodeTyped[T, PT](body)
}

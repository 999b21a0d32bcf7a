package api

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"strconv"
	"sync"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// pageSize bounds the memory that one reply of a list takes.
	pageSize = 2000
	// fewNames is how many objects are read by name without trying a list.
	fewNames = 4
	// itemsPerGet is how many list items cost about as much as one request.
	itemsPerGet = 25
	readers     = 32
)

// Collection is the objects of one kind in one namespace, in one form.
type Collection[T metav1.Object] struct {
	Client    *Client
	Form      Form[T]
	Kind      Kind
	Namespace string
	// Labels and Fields are selectors that narrow lists and watches.
	Labels, Fields string
}

// In names a collection.
func In[T metav1.Object](client *Client, form Form[T], kind Kind, namespace string) Collection[T] {
	return Collection[T]{Client: client, Form: form, Kind: kind, Namespace: namespace}
}

// Labelled narrows the collection by a label selector.
func (c Collection[T]) Labelled(selector string) Collection[T] {
	c.Labels = selector
	return c
}

// Get reads one object; found is false if it does not exist.
func (c Collection[T]) Get(ctx context.Context, name string) (object T, found bool, err error) {
	object, err = c.Form.Decode(c.Client.Do(ctx, Request{Path: c.Kind.Path(c.Namespace, name), Accept: c.Form.accept}))
	if apierrors.IsNotFound(err) {
		return object, false, nil
	}
	return object, err == nil, err
}

// Page reads at most limit objects.
func (c Collection[T]) Page(ctx context.Context, limit int, from string) ([]T, metav1.ListMeta, error) {
	query := c.query()
	query.Set("limit", strconv.Itoa(limit))
	if from != "" {
		query.Set("continue", from)
	}
	body, err := c.Client.Do(ctx, Request{Path: c.Kind.Path(c.Namespace, ""), Query: query, Accept: c.Form.acceptList})
	if err != nil {
		return nil, metav1.ListMeta{}, err
	}
	return c.Form.many(body)
}

// List reads the whole collection, and returns the version to watch it from.
func (c Collection[T]) List(ctx context.Context) ([]T, string, error) {
	var all []T
	for from := ""; ; {
		page, meta, err := c.Page(ctx, pageSize, from)
		switch {
		case from != "" && Expired(err):
			all, from = nil, ""
		case err != nil:
			return nil, "", err
		case meta.Continue == "":
			return append(all, page...), meta.ResourceVersion, nil
		default:
			all, from = append(all, page...), meta.Continue
		}
	}
}

// Version returns a version from which a watch misses no later change.
func (c Collection[T]) Version(ctx context.Context) (string, error) {
	_, meta, err := In(c.Client, Metadata(), c.Kind, c.Namespace).Page(ctx, 1, "")
	return meta.ResourceVersion, err
}

// Named reads those of the named objects that exist, as cheaply as it can: a few
// by name, and many by a list, unless they are few among other people's. Labels,
// if set, is only a hint of where most of them will be found.
func (c Collection[T]) Named(ctx context.Context, names []string) (map[string]T, error) {
	found := make(map[string]T, len(names))
	missing := lo.Keyify(names)
	for _, scope := range lo.Uniq([]string{c.Labels, ""}) {
		if len(missing) <= fewNames {
			break
		}
		complete, err := c.Labelled(scope).scan(ctx, missing, found)
		if apierrors.IsNotFound(err) || (err == nil && complete && scope == "") {
			return found, nil
		}
		if Denied(err) {
			break
		}
		if err != nil {
			return nil, fmt.Errorf("list %s: %w", c.Kind.Plural, err)
		}
	}

	rest, err := c.Each(ctx, lo.Keys(missing))
	maps.Copy(found, rest)
	return found, err
}

// Each reads those of the named objects that exist, with a request for each.
func (c Collection[T]) Each(ctx context.Context, names []string) (map[string]T, error) {
	var mu sync.Mutex
	found := map[string]T{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	for _, name := range names {
		group.Go(func() error {
			object, ok, err := c.Get(ctx, name)
			if ok {
				mu.Lock()
				defer mu.Unlock()
				found[name] = object
			}
			return err
		})
	}
	return found, group.Wait()
}

// scan moves names from missing to found, and reports whether it saw the whole
// collection. It stops where the rest would cost more than asking by name.
func (c Collection[T]) scan(ctx context.Context, missing map[string]struct{}, found map[string]T) (bool, error) {
	budget := len(missing) * itemsPerGet
	limit := pageSize
	if c.Labels == "" {
		limit = min(pageSize, len(missing)*4)
	}
	for from := ""; ; {
		page, meta, err := c.Page(ctx, limit, from)
		if Expired(err) {
			return false, nil
		}
		if err != nil {
			return false, err
		}
		for _, object := range page {
			if _, wanted := missing[object.GetName()]; wanted {
				found[object.GetName()] = object
				delete(missing, object.GetName())
			}
		}
		if meta.Continue == "" || len(missing) == 0 {
			return true, nil
		}
		budget -= len(page)
		if int64(budget) <= lo.FromPtr(meta.RemainingItemCount) {
			return false, nil
		}
		from, limit = meta.Continue, min(pageSize, budget)
	}
}

func (c Collection[T]) query() url.Values {
	query := url.Values{}
	if c.Labels != "" {
		query.Set("labelSelector", c.Labels)
	}
	if c.Fields != "" {
		query.Set("fieldSelector", c.Fields)
	}
	return query
}

// Expired reports whether the server no longer has the version that was asked for.
func Expired(err error) bool {
	return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) ||
		apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
}

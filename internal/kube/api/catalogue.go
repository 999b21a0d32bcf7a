package api

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
)

// Catalogue is every kind that a cluster serves, each in its preferred version.
type Catalogue struct {
	Entries []Entry
	// Unavailable lists the group versions whose discovery failed.
	Unavailable []string
}

// Entry is one kind of a [Catalogue].
type Entry struct {
	Kind
	// Names are what kubectl accepts for it, in lower case.
	Names []string
	Verbs []string
}

// IsNotServed reports whether err holds a [*NotServedError].
func IsNotServed(err error) bool {
	_, ok := errors.AsType[*NotServedError](err)
	return ok
}

// Catalogue discovers the whole cluster. Groups that fail to answer are listed, not fatal.
func (c *Client) Catalogue(ctx context.Context) (Catalogue, error) {
	// Through Do first, for its verdict on a cluster that cannot be reached.
	if _, err := c.AnyVersion(ctx, NamespaceKind.GroupVersionKind); err != nil {
		return Catalogue{}, err
	}
	client, err := discovery.NewDiscoveryClientForConfigAndClient(c.config, c.http)
	if err != nil {
		return Catalogue{}, err
	}
	var catalogue Catalogue
	err = c.Retry(ctx, func() error {
		attempt, done := c.attemptContext(ctx, false)
		defer done()
		// The server lists its groups by priority and their versions by preference.
		_, lists, err := client.ServerGroupsAndResourcesWithContext(attempt)
		failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
		if err != nil && !partial {
			return c.account(attempt, err)
		}
		catalogue.Unavailable = lo.Map(slices.Collect(maps.Keys(failed)), func(gv schema.GroupVersion, _ int) string { return gv.String() })
		slices.Sort(catalogue.Unavailable)
		for _, list := range lists {
			gv, _ := schema.ParseGroupVersion(list.GroupVersion)
			for _, served := range list.APIResources {
				if !strings.Contains(served.Name, "/") {
					names := append([]string{strings.ToLower(served.Kind), served.Name, served.SingularName}, served.ShortNames...)
					catalogue.Entries = append(catalogue.Entries, Entry{kindOf(gv, served, list.APIResources), names, served.Verbs})
				}
			}
		}
		return nil
	})
	if err != nil {
		return Catalogue{}, fmt.Errorf("discover the cluster's kinds: %w", err)
	}
	catalogue.Entries = lo.UniqBy(catalogue.Entries, func(e Entry) schema.GroupKind { return e.GroupKind() })
	return catalogue, nil
}

// Find looks a kind up as kubectl does. An empty group means any, and "core"
// the group without a name.
func (c Catalogue) Find(group, name string) (Kind, bool) {
	entry, ok := lo.Find(c.Entries, func(e Entry) bool {
		inGroup := group == "" || group == e.Group || (group == "core" && e.Group == "")
		return inGroup && slices.Contains(e.Names, strings.ToLower(name))
	})
	return entry.Kind, ok
}

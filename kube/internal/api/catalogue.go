package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/samber/lo/parallel"
	"golang.org/x/sync/errgroup"
	discoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Catalogue is every kind that a cluster serves, each in its preferred version.
type Catalogue struct {
	Entries []Entry
	// Served lists each version too, as "apps/v1" and "apps/v1/Deployment". Subresources' kinds are among them.
	Served []string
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
	_, ok := errors.AsType[*notServedError](err)
	return ok
}

// aggregated asks for all groups with their resources in one reply. A server
// before Kubernetes 1.30 answers with the groups alone.
const aggregated = jsonType + ";g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList," + jsonType

// index is the reply to a request for /api or /apis, in any of its forms.
type index struct {
	Items    []discoveryv2.APIGroupDiscovery `json:"items"`
	Groups   []metav1.APIGroup               `json:"groups"`
	Versions []string                        `json:"versions"`
}

// Catalogue discovers the whole cluster. Groups that fail to answer are listed,
// not fatal. It does without client-go's discovery client, which links the types
// of every API group into whoever embeds planrun.
func (c *Client) Catalogue(ctx context.Context) (Catalogue, error) {
	var catalogue Catalogue
	var indexes [2]index
	var both errgroup.Group
	for i, path := range []string{"/api", "/apis"} {
		both.Go(func() error {
			body, err := c.Do(ctx, Request{Path: path, Accept: aggregated})
			if err != nil {
				return err
			}
			return json.Unmarshal(body, &indexes[i])
		})
	}
	if err := both.Wait(); err != nil {
		return Catalogue{}, fmt.Errorf("discover the cluster's kinds: %w", err)
	}
	for _, listed := range indexes {
		for _, group := range listed.Items {
			catalogue.addGroup(group)
		}
		if err := catalogue.addOneByOne(ctx, c, listed); err != nil {
			return Catalogue{}, err
		}
	}
	// The server lists its groups by priority, and their versions by preference.
	catalogue.Entries = lo.UniqBy(catalogue.Entries, func(e Entry) schema.GroupKind { return e.GroupKind() })
	return catalogue, nil
}

func (c *Catalogue) addGroup(group discoveryv2.APIGroupDiscovery) {
	for _, version := range group.Versions {
		gv := schema.GroupVersion{Group: group.Name, Version: version.Version}
		if version.Freshness == discoveryv2.DiscoveryFreshnessStale {
			c.Unavailable = append(c.Unavailable, gv.String())
			continue
		}
		var resources []metav1.APIResource
		for _, r := range version.Resources {
			if r.ResponseKind == nil {
				continue
			}
			resources = append(resources, metav1.APIResource{
				Name: r.Resource, SingularName: r.SingularResource, ShortNames: r.ShortNames, Verbs: r.Verbs,
				Kind: r.ResponseKind.Kind, Namespaced: r.Scope == discoveryv2.ScopeNamespace,
			})
			for _, sub := range r.Subresources {
				resources = append(resources, metav1.APIResource{Name: r.Resource + "/" + sub.Subresource, Kind: lo.FromPtr(sub.ResponseKind).Kind})
			}
		}
		c.add(gv, resources)
	}
}

// addOneByOne serves an older server, with a request for each group version.
func (c *Catalogue) addOneByOne(ctx context.Context, client *Client, listed index) error {
	versions := lo.Map(listed.Versions, func(v string, _ int) schema.GroupVersion { return schema.GroupVersion{Version: v} })
	for _, group := range listed.Groups {
		for _, version := range group.Versions {
			versions = append(versions, schema.GroupVersion{Group: group.Name, Version: version.Version})
		}
	}
	lists := parallel.Map(versions, func(gv schema.GroupVersion, _ int) *metav1.APIResourceList {
		list, _ := decodeOptional[metav1.APIResourceList](client.Once(ctx, Request{Path: versionPath(gv)}))
		return list
	})
	for i, list := range lists {
		if list == nil {
			c.Unavailable = append(c.Unavailable, versions[i].String())
		} else {
			c.add(versions[i], list.APIResources)
		}
	}
	return context.Cause(ctx)
}

func (c *Catalogue) add(gv schema.GroupVersion, resources []metav1.APIResource) {
	c.Served = append(c.Served, gv.String())
	for _, served := range resources {
		if served.Kind != "" {
			c.Served = append(c.Served, gv.String()+"/"+served.Kind)
		}
		if !strings.Contains(served.Name, "/") {
			names := append([]string{strings.ToLower(served.Kind), served.Name, served.SingularName}, served.ShortNames...)
			c.Entries = append(c.Entries, Entry{kindOf(gv, served, resources), names, served.Verbs})
		}
	}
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

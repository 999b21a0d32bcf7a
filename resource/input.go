package resource

import (
	"context"
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/version"
)

// Input is what a revision is made from. A loaded [Set] is one, and so is a
// chart of the chart subpackage. Render may be called again, and concurrently.
type Input interface {
	Render(ctx context.Context, req Request) (Rendering, error)
}

// Render returns the set as it is: plain manifests are the same in every revision.
func (s Set) Render(context.Context, Request) (Rendering, error) {
	return Rendering{Set: s}, nil
}

// Request describes the revision that an [Input] is to make.
type Request struct {
	// Name and Namespace are those of the release.
	Name, Namespace string
	// Revision is the number that the revision gets if it is written.
	Revision int
	// Install is false for an upgrade.
	Install bool
	// Cluster is nil when there is none to ask.
	Cluster Cluster
	// APIVersions will be served by the time the revision is deployed, whether
	// or not the cluster serves them now. See [ServedBy].
	APIVersions []string
	// Newest is the newest revision, whose rendering stands while all that it
	// was made from is the same. Deployed is the last one that succeeded, whose
	// values an upgrade keeps. Each is nil if there is none, or if the release
	// has been uninstalled since.
	Newest, Deployed *Stored
	// Anew renders again even if the rendering of Newest stands.
	Anew bool
}

// Cluster is what a rendering may ask of a cluster. It is safe for concurrent use.
type Cluster interface {
	// Version returns the version of the API server.
	Version(ctx context.Context) (version.Info, error)
	// APIVersions lists what is served, as "apps/v1" and as "apps/v1/Deployment".
	APIVersions(ctx context.Context) ([]string, error)
	// Lookup returns the whole objects that match. An object that does not
	// exist, or a kind that is not served, is no error.
	Lookup(ctx context.Context, query Lookup) ([]unstructured.Unstructured, error)
}

// Lookup asks for one object or, without Name, for all of a kind. Namespace is
// ignored for a cluster-scoped kind, and empty means every namespace.
type Lookup struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name,omitempty"`
}

// Rendering is the content of one revision.
type Rendering struct {
	Set
	Origin Origin
	// Remarks tell the user what was decided for them, such as that the last values were kept.
	Remarks []string
	// Lookups is what the resources depend on in the cluster.
	Lookups []Lookup
	// Reused is set when the resources are those of [Request.Newest].
	Reused bool
}

// Origin is what a record keeps of a chart beside its manifests. It is zero for
// plain manifests. Every part of it may hold secrets.
type Origin struct {
	// Chart and Values are "chart" and "config" of Helm's record.
	Chart  json.RawMessage `json:"chart,omitempty"`
	Values json.RawMessage `json:"values,omitempty"`
	// Notes is the rendered NOTES.txt.
	Notes string `json:"notes,omitempty"`
	// Memo is the input's own account of what the rendering depended on. A
	// record that Helm wrote has none.
	Memo json.RawMessage `json:"memo,omitempty"`
}

// Stored is the rendering of an earlier revision.
type Stored struct {
	Revision int
	Origin   Origin
	// Resources parses the revision's manifests and hooks, as they were rendered.
	Resources func() ([]Resource, error)
}

// ServedBy lists what the CustomResourceDefinitions among resources serve, in
// the form of [Cluster.APIVersions].
func ServedBy(resources []Resource) []string {
	var served []string
	for _, r := range resources {
		crd, _ := ParseCRD(r.Object)
		for _, v := range crd.Versions {
			if apiVersion := crd.Group + "/" + v.Name; v.Served {
				served = append(served, apiVersion, apiVersion+"/"+crd.Kind)
			}
		}
	}
	return served
}

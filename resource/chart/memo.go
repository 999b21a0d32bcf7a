package chart

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"helm.sh/helm/v4/pkg/chart/common"

	"github.com/planrun/planrun/resource"
)

// memoFormat rises when an older memo would be misread. A memo of another
// format is ignored, and the chart is rendered anew.
const memoFormat = 1

// memo says what a rendering was made from. It holds digests, not the answers
// themselves, which may be other people's Secrets.
type memo struct {
	Format int `json:"format"`
	// Inputs is [job.inputDigest].
	Inputs string `json:"inputs"`
	// Integers are the values that --set made integers. A file's 1000000 is a
	// float, which is the same in JSON but renders as 1e+06.
	Integers []string `json:"integers,omitempty"`
	// Revision and Install are what .Release said.
	Revision int  `json:"revision"`
	Install  bool `json:"install,omitempty"`
	// Objects is [objectsDigest] of the rendering.
	Objects string `json:"objects,omitempty"`

	// Capabilities is [job.capabilitiesDigest], and Unserved is what the
	// rendering's own CRDs were to add to them.
	Capabilities string   `json:"capabilities,omitempty"`
	Unserved     []string `json:"unserved,omitempty"`
	Lookups      []answer `json:"lookups,omitempty"`
	// Shape is [job.shape]. When the cluster has changed, it tells whether the chart cares.
	Shape string `json:"shape,omitempty"`

	// CRDs are the digests of this release's copies in crds/, and Rewritten names
	// those that this revision was to write over the cluster's.
	CRDs      map[string]string `json:"crds,omitempty"`
	Rewritten []string          `json:"rewritten,omitempty"`
}

// memoOf returns false for a revision that this package did not render.
func memoOf(stored *resource.Stored) (memo, bool) {
	var m memo
	if stored == nil || json.Unmarshal(stored.Origin.Memo, &m) != nil || m.Format != memoFormat {
		return memo{}, false
	}
	return m, true
}

// standing returns the newest revision's rendering, marked as reused, if
// rendering again could change nothing but what is random or tells the revision.
func (j *job) standing(ctx context.Context, inputs string) (resource.Rendering, memo, error) {
	made, ok := memoOf(j.req.Newest)
	if !ok || j.req.Anew || j.req.Cluster == nil || made.Inputs != inputs || !made.sameNumbers(j.Values) {
		return resource.Rendering{}, made, nil
	}
	// The cluster is asked while the record is parsed.
	queries := make([]resource.Lookup, len(made.Lookups))
	for i, then := range made.Lookups {
		queries[i] = then.Lookup
	}
	var capabilities *common.Capabilities
	asking := j.cluster.prefetch(ctx, queries)
	if made.Capabilities != "" {
		asking.Go(func() (err error) {
			capabilities, err = j.capabilities(ctx, made.Unserved)
			return err
		})
	}
	resources, parseErr := j.req.Newest.Resources()
	whole := parseErr == nil && objectsDigest(resources) == made.Objects
	if err := asking.Wait(); err != nil || !whole {
		return resource.Rendering{}, made, err
	}

	own := j.own(resources)
	same := capabilities == nil || j.capabilitiesDigest(capabilities) == made.Capabilities
	for _, then := range made.Lookups {
		found, _ := j.cluster.find(ctx, then.Lookup) // prefetch has the answer.
		same = same && then.holds(found, own)
	}
	if !same && made.Shape != "" {
		if capabilities == nil {
			var err error
			if capabilities, err = j.capabilities(ctx, made.Unserved); err != nil {
				return resource.Rendering{}, made, err
			}
		}
		same = made.Shape == j.shape(ctx, pass{
			revision: made.Revision, install: made.Install, capabilities: capabilities,
			lookups: &lookups{view: j.cluster, then: made.Lookups, own: own},
		})
	}
	if !same {
		return resource.Rendering{}, made, nil
	}
	return resource.Rendering{Set: resource.Set{Resources: resources}, Origin: j.req.Newest.Origin, Reused: true}, made, nil
}

func integers(values Values) []string {
	var paths []string
	eachLeaf(values, "", func(path string, leaf any) {
		if isInteger(leaf) {
			paths = append(paths, path)
		}
	})
	slices.Sort(paths)
	return paths
}

func isInteger(leaf any) bool {
	switch leaf.(type) {
	case int, int64:
		return true
	}
	return false
}

// sameNumbers looks only at the values that are given now: kept ones have been through JSON.
func (m memo) sameNumbers(given Values) bool {
	same := true
	eachLeaf(given, "", func(path string, leaf any) {
		_, was := slices.BinarySearch(m.Integers, path)
		same = same && was == isInteger(leaf)
	})
	return same
}

// objectsDigest does not depend on the order, which a record does not keep
// between hooks and other objects.
func objectsDigest(resources []resource.Resource) string {
	digests := make([]string, len(resources))
	for i, r := range resources {
		digests[i] = r.Digest()
	}
	slices.Sort(digests)
	digest, _ := digestOf(slices.Compact(digests))
	return digest
}

func digestOf[T any](value T) (string, error) {
	hash := sha256.New()
	err := json.NewEncoder(hash).Encode(value)
	return hex.EncodeToString(hash.Sum(nil)[:16]), err
}

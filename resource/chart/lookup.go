package chart

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/resource"
)

// clusterView asks the cluster each question once, so that all passes of a
// rendering see the same.
type clusterView struct {
	cluster resource.Cluster

	mutex   sync.Mutex
	answers map[resource.Lookup][]unstructured.Unstructured
}

func newClusterView(req resource.Request) *clusterView {
	return &clusterView{cluster: req.Cluster, answers: map[resource.Lookup][]unstructured.Unstructured{}}
}

// find returns shared objects, which nobody may change.
func (v *clusterView) find(ctx context.Context, query resource.Lookup) ([]unstructured.Unstructured, error) {
	v.mutex.Lock()
	found, known := v.answers[query]
	v.mutex.Unlock()
	if known {
		return found, nil
	}
	found, err := v.cluster.Lookup(ctx, query)
	if err != nil {
		what := strings.Trim(query.Namespace+"/"+query.Name, "/")
		return nil, fmt.Errorf("look up %s: %w", strings.TrimSpace(query.Kind+" "+what), err)
	}
	v.mutex.Lock()
	defer v.mutex.Unlock()
	v.answers[query] = found
	return found, nil
}

// prefetch starts all queries at once, where a template asks one by one.
func (v *clusterView) prefetch(ctx context.Context, queries []resource.Lookup) *errgroup.Group {
	var group errgroup.Group
	group.SetLimit(32)
	for _, query := range queries {
		group.Go(func() error {
			_, err := v.find(ctx, query)
			return err
		})
	}
	return &group
}

// lookups serves the lookup function of one pass.
type lookups struct {
	view *clusterView
	// own is set for a shape, which is not shown the release's records. With then
	// it repeats an earlier rendering, without the objects that deploying that one made.
	then []answer
	own  ownObjects

	asked   []resource.Lookup
	failure error
}

func (l *lookups) function(ctx context.Context) func(apiVersion, kind, namespace, name string) (map[string]any, error) {
	return func(apiVersion, kind, namespace, name string) (map[string]any, error) {
		if l.view.cluster == nil {
			return map[string]any{}, nil
		}
		query := resource.Lookup{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name}
		found, err := l.view.find(ctx, query)
		if err != nil {
			l.failure = err
			return nil, err
		}
		if !slices.Contains(l.asked, query) {
			l.asked = append(l.asked, query)
		}
		earlier := slices.IndexFunc(l.then, func(a answer) bool { return a.Lookup == query })
		items := []any{}
		for i := range found {
			if !l.own.bookkeeping(&found[i]) && (earlier < 0 || !l.then[earlier].madeSince(&found[i], l.own)) {
				items = append(items, found[i].DeepCopy().Object) // A template can change it with "set".
			}
		}
		switch {
		case name == "":
			return map[string]any{"apiVersion": apiVersion, "kind": kind + "List", "metadata": map[string]any{}, "items": items}, nil
		case len(items) == 0:
			return map[string]any{}, nil
		}
		object, _ := items[0].(map[string]any)
		return object, nil
	}
}

// account sums up the answers, once the rendering has shown which objects are its own.
func (l *lookups) account(own ownObjects) []answer {
	l.view.mutex.Lock()
	defer l.view.mutex.Unlock()
	answers := make([]answer, len(l.asked))
	for i, query := range l.asked {
		answers[i] = summarize(query, l.view.answers[query], own)
	}
	return answers
}

// answer is what a memo keeps of one lookup.
type answer struct {
	resource.Lookup
	// Own holds the digest of each of the release's objects that was found, by namespace and name.
	Own map[string]string `json:"own,omitempty"`
	// Others is one digest of all else that was found.
	Others string `json:"others,omitempty"`
}

func summarize(query resource.Lookup, found []unstructured.Unstructured, own ownObjects) answer {
	a := answer{Lookup: query, Own: map[string]string{}}
	var others []string
	for i := range found {
		switch object := &found[i]; {
		case own.manifest(object) != nil:
			a.Own[keyOf(object)] = contentDigest(object)
		case !own.bookkeeping(object):
			others = append(others, contentDigest(object))
		}
	}
	if slices.Sort(others); len(others) > 0 {
		a.Others, _ = digestOf(others)
	}
	return a
}

// holds reports whether found is still that answer, but for what deploying the
// rendering did to the release's own objects.
func (a answer) holds(found []unstructured.Unstructured, own ownObjects) bool {
	now := summarize(a.Lookup, found, own)
	for key := range a.Own {
		if now.Own[key] == "" {
			return false
		}
	}
	for i := range found {
		if key := keyOf(&found[i]); now.Own[key] != a.Own[key] && !own.asWritten(&found[i]) {
			return false
		}
	}
	return now.Others == a.Others
}

// madeSince reports whether the object is there only because the rendering was deployed.
func (a answer) madeSince(object *unstructured.Unstructured, own ownObjects) bool {
	return a.Own[keyOf(object)] == "" && own.asWritten(object)
}

func keyOf(object *unstructured.Unstructured) string {
	return cmp.Or(object.GetNamespace(), "-") + "/" + object.GetName()
}

// contentDigest leaves out what changes with every write, whatever was written.
func contentDigest(object *unstructured.Unstructured) string {
	content := maps.Clone(object.Object)
	metadata, _ := content["metadata"].(map[string]any)
	metadata = maps.Clone(metadata)
	delete(metadata, "resourceVersion")
	delete(metadata, "managedFields")
	content["metadata"] = metadata
	digest, _ := digestOf(content)
	return digest
}

package reconcile_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	smd "sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/yaml"

	"github.com/planrun/planrun/builder/reconcile"
	"github.com/planrun/planrun/resource"
)

func tree(t *testing.T, text string) (object map[string]any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte("{"+text+"}"), &object); err != nil {
		t.Fatal(err)
	}
	return object
}

// owned gives the set of paths such as "env.[A].value", where [A] is the item of that name.
func owned(paths string) *smd.Set {
	set := smd.NewSet()
	for text := range strings.FieldsSeq(paths) {
		var path smd.Path
		for part := range strings.SplitSeq(text, ".") {
			if name, isItem := strings.CutPrefix(part, "["); isItem {
				path = append(path, smd.KeyElementByFields("name", strings.TrimSuffix(name, "]")))
			} else {
				path = append(path, smd.FieldNameElement(part))
			}
		}
		set.Insert(path)
	}
	return set
}

func TestWhatLeavesAnObject(t *testing.T) {
	for name, c := range map[string]struct {
		earlier, desired, live, others, leaves string
		onlySets                               bool
	}{
		"a new value": {earlier: "a: x", desired: "a: z, b: z", live: "a: x, c: x", others: "c", onlySets: true},
		"a new tag":   {earlier: "image: 'a:1'", desired: "image: 'a:2'", live: "image: 'a:1', imagePullPolicy: IfNotPresent", onlySets: true},
		"the default of the tag latest": {
			earlier: "image: a", desired: "image: 'a:2'", live: "image: a, imagePullPolicy: Always", leaves: "imagePullPolicy",
		},
		"somebody's policy":        {earlier: "image: a", desired: "image: 'a:2'", live: "image: a, imagePullPolicy: Never", others: "imagePullPolicy", onlySets: true},
		"an edited field":          {earlier: "a: x, b: x", desired: "a: x", live: "a: x, b: z", others: "b", leaves: "b"},
		"a block of defaults":      {earlier: "a: {b: x}", live: "a: {b: x, c: default}", leaves: "a"},
		"a block with an addition": {earlier: "a: {b: x}", live: "a: {b: x, c: z}", others: "a.c", leaves: "a.b"},
		"a restored block":         {earlier: "a: {b: x}", live: "a: {b: x, c: default}", others: "a.b a.c", leaves: "a"},
		"labels without owners":    {earlier: "labels: {a: x}", live: "labels: {a: x, b: z}", leaves: "labels.a"},
		"an item with an addition": {
			earlier: "env: [{name: A}]", live: "env: [{name: A, value: z}, {name: B}]", others: "env.[A].value env.[B]", leaves: "env.[A]",
		},
		"a filled placeholder": {earlier: "a: ''", live: "a: z", others: "a"},
		"an alias":             {earlier: "serviceAccountName: a", live: "serviceAccountName: a, serviceAccount: a", leaves: "serviceAccountName serviceAccount"},
	} {
		edit := reconcile.Edit{
			Desired: tree(t, c.desired), Earlier: []map[string]any{tree(t, c.earlier)}, Owners: reconcile.Owners{Ours: owned(""), Others: owned(c.others)},
		}
		if got := edit.Leaving(tree(t, c.live)); !got.Equals(owned(c.leaves)) || edit.OnlySets() != c.onlySets {
			t.Errorf("%s: only sets: %t; these leave:\n%s", name, edit.OnlySets(), got)
		}
	}
}

func TestBodySaysWhatACreateWouldUnderstand(t *testing.T) {
	for given, want := range map[string]string{
		"a: null, b: [{c: null}]": "b: [{}]",
		"env: [{name: A, value: a}, {name: B, value: $(A) $$(A)}, {name: A, value: $(A)z}]": "env: [{name: B, value: a $$(A)}, {name: A, value: az}]",
		// Nothing can stand in for a value that only the kubelet knows.
		"env: [{name: A, valueFrom: {}}, {name: A, value: $(A)}]":          "env: [{name: A, valueFrom: {}}, {name: A, value: $(A)}]",
		"imagePullSecrets: [{name: a}, {name: b}, {name: a}]":              "imagePullSecrets: [{name: a}, {name: b}]",
		"hostAliases: [{ip: i, hostnames: [a]}, {ip: i, hostnames: [b]}]":  "hostAliases: [{ip: i, hostnames: [a, b]}]",
		"ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]": "ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]",
	} {
		manifest := tree(t, given)
		got := reconcile.Body(&resource.Resource{ID: resource.ID{Kind: "Pod"}, Object: &unstructured.Unstructured{Object: manifest}})
		if !reflect.DeepEqual(got, tree(t, want)) || !reflect.DeepEqual(manifest, tree(t, given)) {
			text, _ := json.Marshal([]any{got, manifest})
			t.Errorf("%s: the body and the manifest are %s", given, text)
		}
	}
}

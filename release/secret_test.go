package release_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

var (
	headKey = release.Key{Namespace: "shop", Name: "shop", Revision: 2}
	now     = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
)

func noise(seed byte, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return base64.StdEncoding.EncodeToString(data)
}

// record has so many bytes that do not compress in its manifest and in its inventory.
func record(manifest, inventory int) *release.Record {
	r := release.New(headKey)
	r.Status, r.Description, r.FirstDeployed, r.LastDeployed = release.Deployed, "Upgrade complete", now, now
	r.Labels = map[string]string{"team": "a"}
	r.Manifest = "---\n# Source: a.yaml\napiVersion: v1\ndata:\n  a: x" + noise(1, manifest) + "\nkind: ConfigMap\nmetadata:\n  name: a\n"
	r.Hooks = []release.Hook{{
		Name: "b", Kind: "ConfigMap", Path: "b.yaml", Events: []string{"pre-upgrade"}, Weight: 5, DeletePolicies: []string{"before-hook-creation"},
		Manifest: "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  annotations:\n    helm.sh/hook: pre-upgrade\n  name: b\n",
		Phase:    release.HookSucceeded, Started: now, Completed: now,
	}}
	id := func(kind, name string) resource.ID { return resource.ID{Kind: kind, Namespace: "shop", Name: name} }
	r.State = &release.State{
		Digest: "d", Run: "r",
		HookRuns:  []release.HookRun{{ID: id("ConfigMap", "b"), Event: resource.PreUpgrade, Phase: release.HookSucceeded, UID: "u2"}},
		Objects:   []release.Entry{{ID: id("ConfigMap", "a"), Version: "v1", Digest: "d1", UID: "u1", Fields: "f" + noise(2, inventory)}},
		Leftovers: []release.Entry{{ID: id("PersistentVolumeClaim", "data"), Version: "v1", Held: true, Keep: resource.Keep{OnUninstall: true}}},
	}
	return r
}

func pack(t *testing.T, r *release.Record) (*corev1.Secret, []*corev1.Secret) {
	t.Helper()
	head, chunks, err := release.Pack(r, now)
	if err != nil {
		t.Fatal(err)
	}
	return head, chunks
}

func checkUnpacks(t *testing.T, head *corev1.Secret, chunks []*corev1.Secret, want *release.Record) {
	t.Helper()
	if got, err := release.Unpack(head, chunks); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%v\n got %.200v\nwant %.200v", err, got, want)
	}
}

func names(chunks []*corev1.Secret) (list []string) {
	for _, chunk := range chunks {
		list = append(list, chunk.Name)
	}
	return list
}

// edited returns the head as Helm writes it after a change.
func edited(t *testing.T, head *corev1.Secret, change func(*release.Record)) *corev1.Secret {
	t.Helper()
	r, err := release.Decode(head.Data["release"])
	if err != nil {
		t.Fatal(err)
	}
	change(r)
	head = head.DeepCopy()
	head.Name, head.Labels["version"], head.Annotations = release.SecretName(r.Key), fmt.Sprint(r.Revision), nil
	if head.Data["release"], err = release.Encode(r); err != nil {
		t.Fatal(err)
	}
	return head
}

func TestTheHeadIsHelms(t *testing.T) {
	r := record(0, 0)
	r.Labels["owner"] = "someone else"
	for token, stamp := range map[string]string{"": "createdAt", "7": "modifiedAt"} {
		r.Token = token
		head, _ := pack(t, r)
		want := map[string]string{"owner": "helm", "name": "shop", "status": "deployed", "version": "2", stamp: "1767323045", "team": "a"}
		if head.Name != "sh.helm.release.v1.shop.v2" || head.Type != "helm.sh/release.v1" || !maps.Equal(head.Labels, want) {
			t.Errorf("got %s %s %v", head.Name, head.Type, head.Labels)
		}
		if got, ok := release.Summarise(head); !ok || got != r.Summary {
			t.Errorf("summary %+v, %t", got, ok)
		}
		head.Name += "-backup"
		if _, ok := release.Summarise(head); ok {
			t.Error("a copy counts as a revision")
		}
	}
}

func TestSplitting(t *testing.T) {
	for name, c := range map[string]struct {
		manifest, inventory, chunks int
		helmReads                   bool
	}{
		"whole":          {700 << 10, 0, 0, true},
		"inventory only": {500 << 10, 400 << 10, 1, true},
		"manifests too":  {2000 << 10, 0, 4, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := record(c.manifest, c.inventory)
			head, chunks := pack(t, r)
			if got := release.ChunkNames(head); len(chunks) != c.chunks || !slices.Equal(got, names(chunks)) {
				t.Fatalf("the head names %v of %v", got, names(chunks))
			}
			selector, err := labels.Parse(release.ChunkSelector(headKey))
			if err != nil {
				t.Fatal(err)
			}
			for _, s := range append([]*corev1.Secret{head}, chunks...) {
				size := len(s.Data["release"]) + len(s.Data["chunk"])
				if isChunk := s != head; size > corev1.MaxSecretSize || (s.Labels["owner"] == "") != isChunk || selector.Matches(labels.Set(s.Labels)) != isChunk {
					t.Errorf("%s has %d bytes and the labels %v", s.Name, size, s.Labels)
				}
			}
			checkUnpacks(t, head, chunks, r)

			progressed := r.Clone()
			progressed.Status, progressed.Hooks[0].Phase, progressed.State.HookRuns = release.Failed, release.HookFailed, nil
			if _, later := pack(t, progressed); !slices.Equal(names(later), names(chunks)) {
				t.Error("progress changed a chunk")
			}

			rolledBack := edited(t, head, func(seen *release.Record) {
				if _, err := yaml.YAMLToJSON([]byte(seen.Manifest)); (err == nil) != c.helmReads {
					t.Errorf("Helm reading the manifest: %v", err)
				}
				seen.State, seen.Revision = nil, 5
			})
			needed := release.ChunkNames(rolledBack)
			r.State, r.Revision = nil, 5
			for _, name := range needed {
				if !release.OwnsChunk(headKey, name) || release.OwnsChunk(r.Key, name) {
					t.Errorf("%s has the wrong owner", name)
				}
			}
			checkUnpacks(t, rolledBack, slices.DeleteFunc(chunks, func(s *corev1.Secret) bool { return !slices.Contains(needed, s.Name) }), r)
		})
	}
}

func TestDamage(t *testing.T) {
	head, chunks := pack(t, record(1300<<10, 0))
	altered := chunks[1].DeepCopy()
	altered.Data["chunk"][100]++
	replaced := func(old, text string) *corev1.Secret {
		return edited(t, head, func(r *release.Record) { r.Manifest = strings.Replace(r.Manifest, old, text, 1) })
	}
	for want, c := range map[string]struct {
		head   *corev1.Secret
		chunks []*corev1.Secret
	}{
		"is missing":      {head, chunks[:2]},
		"was altered":     {head, []*corev1.Secret{chunks[0], altered, chunks[2]}},
		"is empty":        {&corev1.Secret{}, nil},
		"is malformed":    {replaced(" planrun.chunk", " ../planrun.chunk"), chunks},
		"not those of":    {edited(t, head, func(r *release.Record) { r.Hooks = nil }), chunks},
		"names no chunks": {edited(t, head, func(r *release.Record) { r.Manifest = strings.SplitN(r.Manifest, "\n", len(chunks)+1)[len(chunks)] }), chunks},
	} {
		if _, err := release.Unpack(c.head, c.chunks); !errors.Is(err, release.ErrDamaged) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := release.Unpack(replaced("chunk v1", "chunk v2"), chunks); !errors.Is(err, release.ErrNewerFormat) {
		t.Errorf("newer chunks: %v", err)
	}
}

func TestOpensVersion1(t *testing.T) {
	for file, chunks := range map[string]int{"record-v1.yaml": 0, "record-v1-split.yaml": 2} {
		text, err := os.ReadFile("../testdata/formats/" + file)
		if err != nil {
			t.Fatal(err)
		}
		var list struct{ Items []*corev1.Secret }
		if err := yaml.Unmarshal(text, &list); err != nil {
			t.Fatal(err)
		}
		if got := release.ChunkNames(list.Items[0]); len(got) != chunks {
			t.Errorf("%s names the chunks %v", file, got)
		}
		checkUnpacks(t, list.Items[0], list.Items[1:], record(0, 0))
	}
}

package chart_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/version"

	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/resource/chart"
)

// world is the answers that a rendering gets, and the history of one release.
// The suite test/charts asks a real API server.
type world struct {
	t       *testing.T
	minor   int
	served  []string
	objects []*unstructured.Unstructured
	request resource.Request
	writes  int
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, minor: 34, served: []string{"v1"}}
	w.request = resource.Request{Name: "rel", Namespace: "ns", Revision: 1, Install: true, Cluster: w}
	return w
}

func (w *world) Version(context.Context) (version.Info, error) {
	return version.Info{GitVersion: fmt.Sprintf("v1.%d.0", w.minor), Major: "1", Minor: fmt.Sprint(w.minor)}, nil
}

func (w *world) APIVersions(context.Context) ([]string, error) { return w.served, nil }

func (w *world) Lookup(_ context.Context, query resource.Lookup) (found []unstructured.Unstructured, _ error) {
	for _, object := range w.objects {
		if object.GetKind() == query.Kind && (query.Name == "" || query.Name == object.GetName()) {
			found = append(found, *object.DeepCopy())
		}
	}
	return found, nil
}

func (w *world) put(object *unstructured.Unstructured, managers ...string) {
	object = object.DeepCopy()
	if object.GetKind() != "CustomResourceDefinition" {
		object.SetNamespace("ns")
	}
	w.writes++
	object.SetResourceVersion(fmt.Sprint(w.writes))
	var entries []metav1.ManagedFieldsEntry
	for _, manager := range managers {
		entries = append(entries, metav1.ManagedFieldsEntry{Manager: manager})
	}
	object.SetManagedFields(entries)
	w.remove(object.GetKind(), object.GetName())
	w.objects = append(w.objects, object)
}

func (w *world) remove(kind, name string) {
	w.objects = slices.DeleteFunc(w.objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == kind && o.GetName() == name })
}

func object(kind, name string, data map[string]any) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": kind, "metadata": map[string]any{"name": name}, "data": data}}
}

// attempt renders and records a revision, and writes nothing else.
func (w *world) attempt(in chart.Input) resource.Rendering {
	w.t.Helper()
	r, err := in.Render(w.t.Context(), w.request)
	if err != nil {
		w.t.Fatal(err)
	}
	w.put(object("Secret", fmt.Sprint("sh.helm.release.v1.rel.v", w.request.Revision), nil), "helm")
	w.request.Newest = &resource.Stored{Revision: w.request.Revision, Origin: r.Origin, Resources: func() ([]resource.Resource, error) {
		return slices.DeleteFunc(slices.Clone(r.Resources), func(r resource.Resource) bool { return r.Policy.Unowned }), nil
	}}
	w.request.Revision++
	return r
}

func (w *world) deploy(in chart.Input) resource.Rendering {
	w.t.Helper()
	r := w.attempt(in)
	for _, res := range r.Resources {
		if found, _ := w.Lookup(w.t.Context(), resource.Lookup{Kind: res.ID.Kind, Name: res.ID.Name}); len(found) == 0 || !res.Policy.CreateOnly {
			w.put(res.Object, "helm")
		}
	}
	w.served = append(w.served, resource.ServedBy(r.Resources)...)
	w.request.Deployed, w.request.Install = w.request.Newest, false
	return r
}

var (
	chance   = configMap("chance", `list (randAlphaNum 9) (uuidv4) (now) (randInt 1 999) (randBytes 4) (shuffle "abc") .Release.Revision .Release.IsInstall`)
	password = `-- templates/password.yaml --
{{- $old := lookup "v1" "ConfigMap" .Release.Namespace "password" }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: password}, data: {v: {{ dig "data" "v" (randAlpha 12) $old }}}}
`
)

func TestARenderingStandsUntilSomethingThatMattersChanges(t *testing.T) {
	const (
		capabilities = `list (.Capabilities.APIVersions.Has "x.test/v1") (semverCompare ">=1.36" .Capabilities.KubeVersion.Version)`
		foreign      = `dig "data" "v" "" (lookup "v1" "ConfigMap" "ns" "foreign")`
		onlyOnce     = "-- templates/once.yaml --\n{{ if not (lookup \"v1\" \"Secret\" \"ns\" \"once\") }}\n{apiVersion: v1, kind: Secret, metadata: {name: once}}\n{{ end }}\n"
	)
	unrelated := func(w *world) { w.served = append(w.served, "other.test/v1"); w.minor++ }
	put := func(name string, data map[string]any, managers ...string) func(*world) {
		return func(w *world) { w.put(object("ConfigMap", name, data), managers...) }
	}
	for name, test := range map[string]struct {
		templates string
		change    func(*world)
		stands    bool
	}{
		"nothing":                 {password + onlyOnce, func(*world) {}, true},
		"capabilities unasked":    {"", unrelated, true},
		"an unrelated API":        {password + onlyOnce + configMap("a", capabilities), unrelated, true},
		"certificates":            {configMap("a", `list (genCA "ca" 1 | genSignedCert "a" nil nil 1).Cert (htpasswd "u" "p") .Capabilities.KubeVersion.Major`), unrelated, true},
		"the API that it asks of": {configMap("a", capabilities), func(w *world) { w.served = append(w.served, "x.test/v1") }, false},
		"the version it asks of":  {configMap("a", capabilities), func(w *world) { w.minor = 36 }, false},
		"asked through tpl":       {configMap("a", "tpl .Values.t .") + "-- values.yaml --\nt: '{{ .Capabilities.KubeVersion.Minor }}'\n", unrelated, false},
		"its own templated CRD":   {configMap("a", `.Capabilities.APIVersions.Has "own.test/v1"`) + strings.Replace(crd("v1"), "crds/", "templates/", 1), func(*world) {}, true},
		"a resourceVersion":       {configMap("a", `(lookup "v1" "ConfigMap" "ns" "foreign").metadata.resourceVersion`), put("foreign", map[string]any{"v": "1"}), true},
		"a field it ignores":      {password + configMap("a", foreign), put("foreign", map[string]any{"v": "1", "w": "2"}), true},
		"a field it reads":        {configMap("a", foreign), put("foreign", map[string]any{"v": "2"}), false},
		"an object it reads goes": {configMap("a", foreign), func(w *world) { w.remove("ConfigMap", "foreign") }, false},
		"lists with its own":      {configMap("a", `list (len (lookup "v1" "ConfigMap" "ns" "").items) (len (lookup "v1" "Secret" "ns" "").items)`), func(*world) {}, true},
		"a list with its records": {configMap("a", `list (len (lookup "v1" "Secret" "ns" "").items) `+capabilities[5:]), func(w *world) { w.minor = 36 }, false},
		"a list grows":            {configMap("a", `len (lookup "v1" "ConfigMap" "ns" "").items`), put("new", nil), false},
		"its own is rotated":      {password, put("password", map[string]any{"v": "rotated"}, "helm"), false},
		"its own gains a key": {
			configMap("a", `dig "data" "extra" "" (lookup "v1" "ConfigMap" "ns" "b")`) + configMap("b", "1"),
			put("b", map[string]any{"v": "1", "extra": "x"}, "helm", "kubectl-edit"), false,
		},
		"asked to render anew": {"", func(w *world) { w.request.Anew = true }, false},
		"Helm took a turn":     {"", func(w *world) { w.request.Newest.Origin.Memo = nil }, false},
	} {
		t.Run(name, func(t *testing.T) {
			w, in := newWorld(t), chart.Input{Chart: local(t, chance+test.templates)}
			put("foreign", map[string]any{"v": "1"})(w)
			first := w.deploy(in)
			test.change(w)
			second := w.deploy(in)
			if same := valueOf(t, first, "chance") == valueOf(t, second, "chance"); second.Reused != test.stands || same != test.stands {
				t.Fatalf("reused: %t, the same random values: %t, want %t", second.Reused, same, test.stands)
			}
			w.served = append(w.served, "later.test/v1")
			if w.request.Anew = false; !w.deploy(in).Reused {
				t.Error("the third run rendered anew")
			}
		})
	}
}

func TestARotatedPasswordStaysRotated(t *testing.T) {
	w, in := newWorld(t), chart.Input{Chart: local(t, password)}
	failed := w.attempt(in)
	if retry := w.deploy(in); valueOf(t, retry, "password") != valueOf(t, failed, "password") {
		t.Error("the retry made a new password")
	}
	w.put(object("ConfigMap", "password", map[string]any{"v": "rotated"}), "helm", "kubectl-edit")
	if r := w.deploy(in); valueOf(t, r, "password") != "rotated" || len(r.Lookups) != 1 {
		t.Errorf("got %s after the lookups %v", valueOf(t, r, "password"), r.Lookups)
	}
}

func TestOtherChartsAndValuesRenderAnew(t *testing.T) {
	files := chance + configMap("a", ".Values.size")
	w := newWorld(t)
	for i, step := range []struct {
		in     chart.Input
		stands bool
	}{
		{chart.Input{Chart: local(t, files), Values: chart.Values{"size": 1e6}}, false},
		{chart.Input{Chart: local(t, files), Values: chart.Values{"size": 1e6}}, true},
		{chart.Input{Chart: local(t, files), Values: chart.Values{"size": int64(1e6)}}, false},
		{chart.Input{Chart: local(t, files)}, true},
		{chart.Input{Chart: local(t, files), Values: chart.Values{"more": "x"}, Reuse: chart.ReuseValues}, false},
		{chart.Input{Chart: local(t, files), Values: chart.Values{"more": "x"}, Reuse: chart.ReuseValues}, true},
		{chart.Input{Chart: local(t, files+"-- files/new --\n")}, false},
	} {
		if r := w.deploy(step.in); r.Reused != step.stands {
			t.Errorf("step %d: reused is %t", i, r.Reused)
		}
	}
}

// crd is a file of crds/ whose last version is the stored one.
func crd(versions ...string) string {
	var entries []string
	for i, name := range versions {
		entries = append(entries, fmt.Sprintf("{name: %s, served: true, storage: %t}", name, i == len(versions)-1))
	}
	return "-- crds/thing.yaml --\n{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.own.test},\n" +
		" spec: {group: own.test, names: {kind: Thing, plural: things}, scope: Namespaced, versions: [" + strings.Join(entries, ", ") + "]}}\n"
}

func TestASharedCRDIsWrittenOnlyWhenThisReleasesCopyChanges(t *testing.T) {
	// written gives the versions that a rendering writes over the cluster's, with a star for the stored one.
	written := func(r resource.Rendering) string {
		if !r.Resources[0].Policy.Unowned || !r.Resources[0].Policy.Keep.Always {
			t.Errorf("the policy is %+v", r.Resources[0].Policy)
		}
		if r.Resources[0].Policy.CreateOnly {
			return "none"
		}
		var names []string
		parsed, _ := resource.ParseCRD(r.Resources[0].Object)
		for _, v := range parsed.Versions {
			names = append(names, v.Name+map[bool]string{true: "*"}[v.Storage])
		}
		return strings.Join(names, " ")
	}
	w := newWorld(t)
	with := func(versions ...string) chart.Input {
		return chart.Input{Chart: local(t, configMap("a", "1")+crd(versions...))}
	}
	expect := func(r resource.Rendering, want string) {
		t.Helper()
		if got := written(r); got != want {
			t.Errorf("it writes %s, want %s", got, want)
		}
	}
	expect(w.attempt(with("v1alpha1")), "none")
	expect(w.attempt(with("v1beta1")), "v1beta1*")
	expect(w.deploy(with("v1beta1")), "v1beta1*") // The failed attempt may not have written it.
	expect(w.deploy(with("v1beta1")), "none")
	expect(w.deploy(with("v1")), "v1* v1beta1")

	w.put(install(t, with("v1", "v2")).Resources[0].Object, "helm") // another release's newer copy
	expect(w.deploy(with("v1")), "none")
	skipped := with("v1beta1", "v1")
	if skipped.SkipCRDs = true; len(w.deploy(skipped).Resources) != 1 {
		t.Error("SkipCRDs left the CRD in")
	}
	expect(w.deploy(with("v1beta1", "v1")), "v1beta1 v1 v2*")

	w.request.Deployed.Origin.Memo = nil // Helm's record has the chart's files, and no memo.
	expect(w.attempt(with("v1beta1", "v1")), "none")
	expect(w.attempt(with("v3")), "v3* v1beta1 v1 v2")
}

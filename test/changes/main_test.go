// Package changes_test changes objects that others write too, on a real API server.
package changes_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/test/scene"
	"github.com/planrun/planrun/test/testbed"
)

func TestMain(m *testing.M) { scene.Main(m, 8) }

const (
	noWait   = `planrun.dev/wait: "false"`
	recreate = "planrun.dev/recreate: if-immutable"
)

var object = scene.Manifest

// site is one release. Its methods name an object by a manifest.
type site struct {
	*testing.T
	cluster  *testbed.Cluster
	deployer *deploy.Deployer
	release  deploy.Release
}

func newSite(t *testing.T) *site {
	t.Helper()
	t.Parallel()
	c := testbed.Shared(t)
	s := &site{T: t, cluster: c, release: deploy.Release{Name: "app", Namespace: c.Namespace(t)}}
	return s.as(c)
}

// as gives the same release, deployed through another connection.
func (s site) as(c *testbed.Cluster) *site {
	s.Helper()
	var err error
	s.deployer, err = deploy.New(c.Config(), deploy.Config{})
	s.must(err)
	return &s
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) load(manifests ...string) []resource.Resource {
	s.Helper()
	set, err := resource.Read("app.yaml", strings.NewReader(strings.Join(manifests, "\n---\n")))
	s.must(err)
	return set.Resources
}

var patiently = deploy.Options{Timeout: scene.Patience}

func (s *site) try(manifests ...string) (*deploy.Result, error) {
	s.Helper()
	return s.deployer.Apply(s.Context(), s.release, s.load(manifests...), patiently)
}

func (s *site) plan(manifests ...string) *plan.Plan {
	s.Helper()
	p, err := s.deployer.Plan(s.Context(), s.release, s.load(manifests...), patiently)
	s.must(err)
	return p
}

// apply deploys the manifests, which a plan must accept before and find unchanged afterwards.
func (s *site) apply(manifests ...string) *deploy.Result {
	s.Helper()
	s.plan(manifests...)
	result, err := s.try(manifests...)
	s.must(err)
	s.settled(manifests...)
	return result
}

func (s *site) settled(manifests ...string) {
	s.Helper()
	if p := s.plan(manifests...); p.HasChanges() {
		s.Fatalf("the plan is not empty: %+v", p.Changes)
	}
}

func (s *site) fails(text string, manifests ...string) *deploy.Result {
	s.Helper()
	result, err := s.try(manifests...)
	if err == nil || !strings.Contains(err.Error(), text) {
		s.Fatalf("want an error that says %q, got: %v", text, err)
	}
	return result
}

func parse(manifest string) *unstructured.Unstructured {
	data, err := yaml.YAMLToJSON([]byte(manifest))
	parsed := &unstructured.Unstructured{}
	if err = errors.Join(err, parsed.UnmarshalJSON(data)); err != nil {
		panic(fmt.Sprintf("%v:\n%s", err, manifest))
	}
	return parsed
}

func (s *site) client(manifest string) (_ dynamic.ResourceInterface, name string) {
	parsed := parse(manifest)
	plural, _ := meta.UnsafeGuessKindToResource(parsed.GroupVersionKind())
	if kind := parsed.GetKind(); kind == "CustomResourceDefinition" || kind == "StorageClass" || strings.HasSuffix(kind, "WebhookConfiguration") {
		return s.cluster.Dynamic.Resource(plural), parsed.GetName()
	}
	return s.cluster.Dynamic.Resource(plural).Namespace(s.release.Namespace), parsed.GetName()
}

// get returns the live object, or nil.
func (s *site) get(manifest string) *unstructured.Unstructured {
	s.Helper()
	client, name := s.client(manifest)
	live, err := client.Get(s.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	s.must(err)
	return live
}

// create makes an object as somebody else would, until the test ends.
func (s *site) create(manifest string) {
	s.Helper()
	client, _ := s.client(manifest)
	_, err := client.Create(s.Context(), parse(manifest), metav1.CreateOptions{})
	s.must(err)
	s.removeAtEnd(manifest)
}

func (s *site) removeAtEnd(manifest string) {
	client, name := s.client(manifest)
	s.Cleanup(func() { _ = client.Delete(context.Background(), name, metav1.DeleteOptions{}) }) // It may be gone already.
}

// patch sends YAML as a JSON patch if it is a list, and else as a merge patch.
func (s *site) patch(manifest, manager, patch string, subresource ...string) {
	s.Helper()
	body, err := yaml.YAMLToJSON([]byte(patch))
	s.must(err)
	kind := types.MergePatchType
	if body[0] == '[' {
		kind = types.JSONPatchType
	}
	client, name := s.client(manifest)
	_, err = client.Patch(s.Context(), name, kind, body, metav1.PatchOptions{FieldManager: manager}, subresource...)
	s.must(err)
}

// want checks the live values at a path, printed as by fmt and joined by spaces.
func (s *site) want(manifest, path, want string) {
	s.Helper()
	live := s.get(manifest)
	if live == nil {
		s.Fatalf("this does not exist:\n%s", manifest)
	}
	parsed, err := fields.ParsePath(path)
	s.must(err)
	var values []string
	parsed.Replace(live.Object, func(value any) any {
		values = append(values, fmt.Sprint(value))
		return value
	})
	if got := strings.Join(values, " "); got != want {
		s.Errorf("%s of %s: got %q, want %q", path, live.GetName(), got, want)
	}
}

// define installs a CRD of the kind Thing whose spec has that schema, and returns it and its group.
func (s *site) define(spec string, versions ...string) (crd, group string) {
	s.Helper()
	group = s.release.Namespace + ".test"
	crd = definition(group, spec, append(versions, "v1")...)
	s.create(crd)
	testbed.Eventually(s, func() error {
		_, err := s.cluster.Client.Discovery().ServerResourcesForGroupVersion(group + "/v1")
		return err
	})
	return crd, group
}

// definition stores the last version.
func definition(group, spec string, versions ...string) string {
	for i, name := range versions {
		versions[i] = fmt.Sprintf(`{name: %s, served: true, storage: %t, subresources: {scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}},
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, %s}}}}}`, name, i == len(versions)-1, spec)
	}
	return object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "things."+group,
		fmt.Sprintf("spec: {group: %s, scope: Namespaced, names: {kind: Thing, plural: things}, versions: [%s]}", group, strings.Join(versions, ", ")))
}

// admit puts a mutating webhook before the namespace's objects of the probe's kind. answer gives
// a denial, or a JSON patch in YAML, or neither; before is nil in a create.
func (s *site) admit(probe string, answer func(before, after *unstructured.Unstructured) (denial, patch string)) {
	s.Helper()
	var called atomic.Bool
	server := httptest.NewTLSServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(in.Body).Decode(&review); err != nil {
			return
		}
		var before *unstructured.Unstructured
		if raw := review.Request.OldObject.Raw; raw != nil {
			before = parse(string(raw))
		}
		denial, patch := answer(before, parse(string(review.Request.Object.Raw)))
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: denial == "", Result: &metav1.Status{Message: denial}}
		if patch != "" {
			review.Response.Patch, _ = yaml.YAMLToJSON([]byte(patch))
			review.Response.PatchType = new(admissionv1.PatchTypeJSONPatch)
		}
		called.Store(true)
		_ = json.NewEncoder(out).Encode(review)
	}))
	s.Cleanup(server.Close)
	plural, _ := meta.UnsafeGuessKindToResource(parse(probe).GroupVersionKind())
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	s.create(object("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", s.release.Namespace, fmt.Sprintf(`webhooks:
- {name: check.changes.test, admissionReviewVersions: [v1], sideEffects: None, timeoutSeconds: 30, clientConfig: {url: %q, caBundle: %s},
   namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}},
   rules: [{apiGroups: [%q], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [%s]}]}`,
		server.URL, base64.StdEncoding.EncodeToString(authority), s.release.Namespace, plural.Group, plural.Resource)))
	client, _ := s.client(probe)
	testbed.Eventually(s, func() error {
		if _, err := client.Create(s.Context(), parse(probe), metav1.CreateOptions{DryRun: []string{"All"}}); !called.Load() {
			return fmt.Errorf("the webhook has not been called: %w", err)
		}
		return nil
	})
}

// workload is a Deployment without pods. The three parts are YAML fields, each with a comma after it.
func workload(spec, pod, container string, annotations ...string) string {
	return object("apps/v1", "Deployment", "w", fmt.Sprintf(`spec: {%s paused: true, selector: {matchLabels: {app: w}},
  template: {metadata: {labels: {app: w}}, spec: {%s containers: [{%s name: main, image: "app:1"}]}}}`, spec, pod, container), append(annotations, noWait)...)
}

func configMap(data string, annotations ...string) string {
	return object("v1", "ConfigMap", "c", "data: {"+data+"}", annotations...)
}

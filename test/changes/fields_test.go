package changes_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/test/proxy"
	"github.com/planrun/planrun/test/testbed"
)

const (
	podPath       = "spec.template.spec."
	containerPath = podPath + "containers[0]."
	wipeOwners    = "metadata: {managedFields: [{}]}"
)

func TestChangesInPlace(t *testing.T) {
	t.Parallel()
	fromField := "env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}],"
	inits := func(a, b string) string {
		return workload("", fmt.Sprintf("initContainers: [{name: %s, image: x}, {name: %s, image: x}],", a, b), "")
	}
	service := func(ports string) string { return object("v1", "Service", "s", "spec: {ports: ["+ports+"]}") }
	for name, c := range map[string]struct{ before, edit, after, path, want string }{
		"a default stands in the way": {workload("", "", ""), "", workload("strategy: {type: Recreate},", "", ""), "spec.strategy", "map[type:Recreate]"},
		"an alias outlives its field": {workload("", "serviceAccountName: old,", ""), "", workload("", "", ""), podPath + "serviceAccountName", ""},
		"the deprecated alias changes": {
			workload("", "serviceAccount: old,", ""), "", workload("", "serviceAccount: new,", ""), podPath + "serviceAccountName", "new",
		},
		"a person owns the other half": {
			workload("", "", fromField), "[{op: replace, path: /spec/template/spec/containers/0/env, value: [{name: A, value: x}, {name: B, value: z}]}]",
			workload("", "", fromField), containerPath + "env[*].value", "z",
		},
		"a list key is edited": {
			service("{name: web, port: 80}"), "[{op: replace, path: /spec/ports/0/port, value: 81}]", service("{name: web, port: 80}"), "spec.ports[*].port", "80",
		},
		"a list is reordered": {
			inits("a", "b"), "[{op: move, from: /spec/template/spec/initContainers/0, path: /spec/template/spec/initContainers/1}]",
			inits("a", "b"), podPath + "initContainers[*].name", "a b",
		},
		"an edited key leaves":                     {configMap("a: x, b: x"), "data: {b: z, c: z}", configMap("a: x"), "data", "map[a:x c:z]"},
		"an empty key that a person filled leaves": {configMap(`a: x, b: ""`), "data: {b: z}", configMap("a: x"), "data", "map[a:x]"},
		"a headless Service gains a selector": {
			object("v1", "Service", "s", "spec: {clusterIP: None}"), "", object("v1", "Service", "s", "spec: {clusterIP: None, selector: {a: b}}"), "spec.selector.a", "b",
		},
		"a key without owners leaves":  {configMap("a: x, b: x"), "{data: {c: z}, " + wipeOwners + "}", configMap("a: x"), "data", "map[a:x c:z]"},
		"a null key is created empty":  {configMap("a: x, b: null"), "", configMap("a: z, b: null"), "data", "map[a:z b:]"},
		"a null removes a key's value": {configMap("a: x, b: x"), "", configMap("a: x, b: null"), "data", "map[a:x]"},
		"a null removes an addition": {
			workload("", "", ""), "spec: {template: {spec: {hostname: x}}}", workload("", "hostname: null,", ""), podPath + "hostname", "",
		},
		"a variable is repeated": {
			workload("", "", ""), "", workload("", "", `env: [{name: A, value: a}, {name: B, value: $(A)}, {name: A, value: "$(A):b"}],`),
			containerPath + "env[*].value", "a a:b",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.apply(c.before)
			if c.edit != "" {
				s.patch(c.before, "kubectl-edit", c.edit)
			}
			before := s.get(c.before)
			s.apply(c.after)
			s.want(c.after, c.path, c.want)
			if after := s.get(c.after); after.GetUID() != before.GetUID() || after.GetGeneration() > before.GetGeneration()+1 {
				t.Errorf("want one change in place; the generation went from %d to %d", before.GetGeneration(), after.GetGeneration())
			}
		})
	}
}

func TestAChangeThatOnlySetsFieldsIsOneRequest(t *testing.T) {
	s := newSite(t)
	s.apply(workload("", "", "args: [a, b], env: [{name: A, value: a}],"), configMap("a: x"))
	s.patch(configMap(""), "operator", "data: {theirs: x}")
	p := proxy.Start(t, s.cluster, proxy.Options{})
	var err error
	s.deployer, err = deploy.New(p.Config(), deploy.Config{})
	s.must(err)
	_, err = s.try(workload("", "serviceAccountName: new,", "args: [c], env: [{name: B, value: b}, {name: A, value: z}],"), configMap("a: z, b: z"))
	s.must(err)
	// The one read is the plan's, of the metadata.
	if requests := p.Requests().Where(proxy.Match{Resource: "configmaps"}); len(requests) != 2 {
		t.Errorf("want one read and one write:\n%s", requests)
	}
	for _, r := range p.Requests().Where(proxy.Match{Verb: "patch"}) {
		if !r.Query.Has("force") || r.Query.Has("dryRun") {
			t.Errorf("want only applies, got %s", r)
		}
	}
}

func TestAHeadlessServiceIsRefusedOrRecreated(t *testing.T) {
	s := newSite(t)
	ordinary := func(annotations ...string) string {
		return object("v1", "Service", "s", "spec: {ports: [{port: 80}]}", annotations...)
	}
	s.apply(object("v1", "Service", "s", "spec: {clusterIP: None, ports: [{port: 80}]}"))
	if _, err := s.try(ordinary()); !errors.Is(err, deploy.ErrInvalid) {
		t.Fatalf("want a refusal before any write, got %v", err)
	}
	s.apply(ordinary(recreate))
	if ip := fields.Map(s.get(ordinary()).Object).Text("spec", "clusterIP"); ip == "None" {
		t.Error("it is still headless")
	}
}

func TestCustomObjects(t *testing.T) {
	s := newSite(t)
	_, group := s.define(`x-kubernetes-validations: [{rule: "!(has(self.file) && has(self.url))", message: pick one source}], properties: {
    file: {type: string}, url: {type: string}, note: {type: string}, tags: {type: array, items: {type: string}},
    options: {type: object, properties: {a: {type: string}}}, values: {type: object, x-kubernetes-preserve-unknown-fields: true},
    zone: {type: string, x-kubernetes-validations: [{rule: self == oldSelf, message: choose once}]}}`)
	thing := func(spec string, annotations ...string) string {
		return object(group+"/v1", "Thing", "t", "spec: {"+spec+"}", append(annotations, noWait)...)
	}
	s.apply(thing("zone: a, tags: null, values: {unset: null}, options: {a: x}"))
	s.want(thing(""), "spec", "map[options:map[a:x] values:map[unset:<nil>] zone:a]")

	s.patch(thing(""), "operator", "spec: {file: x, note: x}")
	result := s.apply(thing("zone: a, url: x, options: {}"))
	s.want(thing(""), "spec", "map[note:x options:map[] url:x zone:a]")
	if !strings.Contains(strings.Join(result.Warnings, ""), "loses spec.file") {
		t.Errorf("no warning names the field that went: %q", result.Warnings)
	}

	s.fails("planrun.dev/recreate", thing("zone: b"))
	s.fails("pick one source", thing("zone: a, url: x, file: x", recreate))
	s.want(thing(""), "spec.note", "x")
	s.apply(thing("zone: b", recreate))
	s.want(thing(""), "spec", "map[zone:b]")
}

func TestAnOperatorThatRespellsAListCausesNoRepair(t *testing.T) {
	s := newSite(t)
	_, group := s.define(`x-kubernetes-preserve-unknown-fields: true, properties: {steps: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`)
	thing := object(group+"/v1", "Thing", "t", "spec: {note: a, steps: [{image: a}]}", noWait)
	s.apply(thing)
	const respelt = `steps: [{image: a, name: "", resources: {limits: {}}}]`
	s.patch(thing, "operator", "spec: {"+respelt+"}")
	s.settled(thing)
	for _, drift := range []string{"steps: [{image: b}]", "steps: [{image: a, debug: true}]", "steps: [{image: a}, {}]", "note: null, " + respelt, "note: b, " + respelt} {
		s.patch(thing, "operator", "spec: {"+drift+"}")
		s.apply(thing)
		s.want(thing, "spec", "map[note:a steps:[map[image:a]]]")
	}
}

func TestOwnersNameARetiredVersion(t *testing.T) {
	s := newSite(t)
	const schema = "properties: {a: {type: string}, b: {type: string}}"
	crd, group := s.define(schema, "v1beta1")
	thing := func(version, spec string) string {
		return object(group+"/"+version, "Thing", "t", "spec: {"+spec+"}", noWait)
	}
	s.apply(thing("v1beta1", "a: x, b: x"))
	s.patch(thing("v1beta1", ""), "operator", "metadata: {labels: {seen: x}}")
	s.patch(crd, "admin", "[{op: remove, path: /spec/versions/0}]")
	testbed.Eventually(t, func() error {
		if s.get(thing("v1beta1", "")) != nil {
			return errors.New("the old version is still served")
		}
		return nil
	})
	s = s.as(s.cluster)
	s.apply(thing("v1", "a: z"))
	s.want(thing("v1", ""), "spec", "map[a:z]")
	s.want(thing("v1", ""), "metadata.labels.seen", "x")
}

func TestWebhooks(t *testing.T) {
	t.Parallel()
	value := func(o *unstructured.Unstructured) string { return fields.Map(o.Object).Text("data", "tier") }
	onChange := func(denial, patch string) func(before, after *unstructured.Unstructured) (string, string) {
		return func(before, after *unstructured.Unstructured) (string, string) {
			if before != nil && value(before) != value(after) {
				return denial, patch
			}
			return "", ""
		}
	}
	for name, c := range map[string]struct{ denial, patch, failure, want string }{
		"immutable in other words": {denial: "the tier is set for good", want: "b"},
		"a freeze":                 {denial: "no deploys on Fridays", failure: "Fridays", want: "a"},
		"a silent miss":            {patch: "[{op: replace, path: /data/tier, value: a}]", failure: "left data.tier as before", want: "a"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.admit(configMap(""), onChange(c.denial, c.patch))
			s.apply(configMap("tier: a", recreate))
			if c.failure == "" {
				s.apply(configMap("tier: b", recreate))
			} else {
				s.fails(c.failure, configMap("tier: b", recreate))
			}
			s.want(configMap(""), "data.tier", c.want)
		})
	}
}

func TestAMutatedJobRunsOnce(t *testing.T) {
	s := newSite(t)
	job := func(image string, annotations ...string) string {
		return object("batch/v1", "Job", "j", "spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "+image+"}]}}}", annotations...)
	}
	s.admit(job("a"), func(before, _ *unstructured.Unstructured) (_, patch string) {
		if before == nil {
			patch = "[{op: replace, path: /spec/template/spec/containers/0/image, value: mirrored}]"
		}
		return "", patch
	})
	refused := object("v1", "Service", "s", "spec: {ports: [{port: 0}]}", "planrun.dev/after: Job/j")
	s.apply(job("a"))
	first := s.get(job("a")).GetUID()
	s.fails("port", job("b"), refused)
	second := s.get(job("b")).GetUID()
	s.apply(job("b", "team: blue"))
	// Helm's own apply would drop the mark.
	s.patch(job("b"), "other", "metadata: {annotations: {planrun.dev/template-hash: null}}")
	s.apply(job("b", "team: red"))
	if third := s.get(job("b")).GetUID(); first == second || second != third {
		t.Errorf("want one run for each template, got the Jobs %s, %s and %s", first, second, third)
	}
}

func TestWhatTheClusterFillsInStays(t *testing.T) {
	s := newSite(t)
	manifests := func(revision, size string) []string {
		mark := "revision: " + revision
		return []string{
			object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", s.release.Namespace, `webhooks: [{name: a.changes.test,
  admissionReviewVersions: [v1], sideEffects: None, clientConfig: {caBundle: Cg==, service: {namespace: none, name: none}}}]`, mark),
			object("v1", "Secret", "tls", "type: kubernetes.io/tls\ndata: {tls.crt: '', tls.key: ''}", mark),
			object("v1", "PersistentVolumeClaim", "p", "spec: {storageClassName: "+s.release.Namespace+
				", volumeName: '', accessModes: [ReadWriteOnce], resources: {requests: {storage: "+size+"}}}", mark, noWait),
		}
	}
	hook, secret, claim := manifests("a", "1Gi")[0], manifests("a", "1Gi")[1], manifests("a", "1Gi")[2]
	s.removeAtEnd(hook)
	s.create(object("storage.k8s.io/v1", "StorageClass", s.release.Namespace, "provisioner: none.test/x\nallowVolumeExpansion: true"))
	s.apply(manifests("a", "1Gi")...)

	bundle := base64.StdEncoding.EncodeToString([]byte("-----BEGIN CERTIFICATE-----"))
	s.patch(hook, "injector", "[{op: replace, path: /webhooks/0/clientConfig/caBundle, value: "+bundle+"}]")
	s.patch(secret, "injector", "data: {tls.crt: eA==, tls.key: eA==}")
	s.patch(claim, "binder", "spec: {volumeName: v}")
	testbed.Eventually(t, func() error {
		s.patch(claim, "binder", "status: {phase: Bound, capacity: {storage: 3Gi}}", "status")
		client, name := s.client(claim)
		_, err := client.Patch(t.Context(), name, "application/merge-patch+json", []byte(`{"spec":{"resources":{"requests":{"storage":"3Gi"}}}}`), metav1.PatchOptions{})
		return err
	})
	s.settled(manifests("a", "1Gi")...)
	s.apply(manifests("b", "2Gi")...)
	_, err := s.deployer.Rollback(t.Context(), s.release, 0, patiently)
	s.must(err)
	s.want(hook, "webhooks[0].clientConfig.caBundle", bundle)
	s.want(secret, "data", "map[tls.crt:eA== tls.key:eA==]")
	s.want(claim, "spec.resources.requests.storage", "3Gi")
	s.fails("could not be updated", manifests("a", "500Mi")...)
}

func TestReplicas(t *testing.T) {
	t.Parallel()
	scaler := func(target string) string {
		return object("autoscaling/v2", "HorizontalPodAutoscaler", "h", "spec: {maxReplicas: 9, scaleTargetRef: {"+target+"}}", noWait)
	}
	hpa, count := scaler("apiVersion: apps/v1, kind: Deployment, name: w"), func(n string) string { return workload("replicas: "+n+",", "", "") }
	t.Run("an autoscaler is off at zero", func(t *testing.T) {
		s := newSite(t)
		s.apply(count("0"), hpa)
		s.apply(count("3"), hpa)
		s.want(count("3"), "spec.replicas", "3")
		s.patch(count("3"), "kubectl", "spec: {replicas: 0}", "scale")
		s.apply(count("3"), hpa)
		s.want(count("3"), "spec.replicas", "3")
		s.apply(count("0"), hpa)
		s.want(count("0"), "spec.replicas", "0")
	})
	t.Run("KEDA's zero is its own", func(t *testing.T) {
		s := newSite(t)
		s.apply(count("3"))
		// No such kind is served, so the garbage collector leaves the autoscaler.
		s.create(strings.Replace(hpa, "name: h,", "name: h, ownerReferences: [{apiVersion: keda.test/v1, kind: ScaledObject, name: w, uid: u}],", 1))
		s.patch(count("3"), "keda", "spec: {replicas: 0}", "scale")
		s.apply(count("4"))
		s.want(count("4"), "spec.replicas", "0")
	})
	t.Run("a canary's zero stays until the count changes", func(t *testing.T) {
		s := newSite(t)
		crd := strings.NewReplacer("things", "canaries", "Thing", "Canary").Replace(definition("flagger.app", "x-kubernetes-preserve-unknown-fields: true", "v1"))
		s.removeAtEnd(crd)
		canary := object("flagger.app/v1", "Canary", "w", "spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: w}}", noWait)
		s.apply(crd, canary, count("3"))
		s.patch(count("3"), "flagger", "spec: {replicas: 0}")
		s.settled(crd, canary, count("3"))
		s.apply(crd, canary, workload("replicas: 3, minReadySeconds: 1,", "", ""))
		s.want(count("3"), "spec.replicas", "0")

		_, err := s.deployer.Execute(t.Context(), s.plan(crd, canary, count("2")), patiently)
		s.must(err)
		s.want(count("2"), "spec.replicas", "2")

		s.patch(count("2"), "flagger", "spec: {replicas: 0}")
		s.apply(crd, count("2"))
		s.want(count("2"), "spec.replicas", "2")
	})
	t.Run("a CRD's scale path", func(t *testing.T) {
		s := newSite(t)
		_, group := s.define("properties: {size: {type: integer}, note: {type: string}}")
		thing := func(note string, annotations ...string) string {
			return object(group+"/v1", "Thing", "t", "spec: {size: 1, note: "+note+"}", append(annotations, noWait)...)
		}
		s.apply(thing("a", `werf.io/replicas-on-creation: "2"`))
		s.want(thing("a"), "spec.size", "2")
		s.patch(thing("a"), "scaler", "spec: {size: 5}")
		s.apply(thing("b", `werf.io/replicas-on-creation: "2"`))
		s.apply(thing("c"), scaler("apiVersion: "+group+"/v1, kind: Thing, name: t"))
		s.want(thing("c"), "spec", "map[note:c size:5]")
	})
}

func TestStringDataOfAnotherManagerIsDrift(t *testing.T) {
	s := newSite(t)
	secret := func(value string) string { return object("v1", "Secret", "s", "stringData: {k: "+value+"}") }
	s.apply(secret("right"))
	client, name := s.client(secret(""))
	for range 2 {
		_, err := client.Apply(t.Context(), name, parse(secret("wrong")), metav1.ApplyOptions{FieldManager: "other", Force: true})
		s.must(err)
		s.apply(secret("right"))
		s.want(secret(""), "data.k", "cmlnaHQ=")
	}
}

func TestOwnLabelsBreakNoSelector(t *testing.T) {
	s := newSite(t)
	pod := func(label string) string {
		return "{apiVersion: v1, kind: Pod, metadata: {name: p, labels: {" + label + "}, annotations: {" + noWait + "}}, spec: {containers: [{name: main, image: x}]}}"
	}
	service := func(label string) string {
		return object("v1", "Service", "s", "spec: {ports: [{port: 80}], selector: {"+label+"}}")
	}
	const theirs, path = "app.kubernetes.io/managed-by: us", `metadata.labels["app.kubernetes.io/managed-by"]`
	s.apply(pod(theirs))
	s.want(pod(""), path, "Helm")
	s.apply(pod(theirs), service(theirs))
	s.want(pod(""), path, "us")
	s.fails("select it by another label", pod("planrun.dev/release: old"), service("planrun.dev/release: old"))
}

func TestAnImmutableFieldIsRefusedBeforeAnyWrite(t *testing.T) {
	s := newSite(t)
	s.apply(configMap("a: x"), workload("", "", ""))
	_, err := s.try(configMap("a: z"), strings.ReplaceAll(workload("", "", ""), "app: w", "app: other"))
	if !errors.Is(err, deploy.ErrInvalid) || !strings.Contains(err.Error(), recreate) {
		t.Errorf("want a refusal that names the way on, got %v", err)
	}
	s.want(configMap(""), "data.a", "x")
}

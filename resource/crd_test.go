package resource_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planrun/planrun/resource"
)

var schemaWords = strings.NewReplacer("TEXT", "{type: string}", "OPEN", "x-kubernetes-preserve-unknown-fields: true", "PROPS", "type: object, properties")

func parseCRD(t *testing.T, spec string) resource.CRD {
	t.Helper()
	text := "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.a.test}, spec: {" + schemaWords.Replace(spec) + "}}"
	crd, ok := resource.ParseCRD(mustRead(t, text)[0].Object)
	if !ok {
		t.Fatal("not read as a CRD")
	}
	return crd
}

// version writes a served version whose spec has that schema.
func version(name string, storage bool, spec string) string {
	return fmt.Sprintf("{name: %s, served: true, storage: %v, schema: {openAPIV3Schema: {PROPS: {spec: {%s}}}}}", name, storage, spec)
}

func TestParseCRD(t *testing.T) {
	got := parseCRD(t, `group: a.test, scope: Cluster, names: {kind: Thing, plural: things},
		conversion: {strategy: Webhook, webhook: {clientConfig: {service: {name: s}}}},
		versions: [{name: v1}, {name: v2, served: true, storage: true, subresources: {status: {}, scale: {specReplicasPath: .spec.size}}, schema: {openAPIV3Schema: {type: object}}}]`)
	v2 := resource.CRDVersion{Name: "v2", Served: true, Storage: true, HasStatus: true, ReplicasPath: ".spec.size", Schema: map[string]any{"type": "object"}}
	want := resource.CRD{
		GroupKind: schema.GroupKind{Group: "a.test", Kind: "Thing"}, Plural: "things", Versions: []resource.CRDVersion{{Name: "v1"}, v2},
		Converts: true, ConversionService: map[string]any{"name": "s"},
	}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(v2)); diff != "" || got.Storage().Name != "v2" || got.Version("v3").Name != "" {
		t.Errorf("storage %q: %s", got.Storage().Name, diff)
	}
	if _, ok := resource.ParseCRD(mustRead(t, yamlB)[0].Object); ok {
		t.Error("a ConfigMap was read as a CRD")
	}
}

func TestCRDDropsFields(t *testing.T) {
	for _, tc := range []struct{ old, now, want string }{
		{"PROPS: {a: TEXT}", "PROPS: {a: TEXT, b: TEXT}", ""},
		{"PROPS: {a: TEXT, b: {PROPS: {c: TEXT}}}", "PROPS: {a: TEXT}", "spec.b"},
		{"PROPS: {a: TEXT, b: TEXT}", "OPEN, PROPS: {a: TEXT}", ""},
		{"PROPS: {a: {PROPS: {b: TEXT, c: TEXT}}}", "OPEN, PROPS: {a: {PROPS: {b: TEXT}}}", "spec.a.c"},
		{"OPEN", "PROPS: {a: TEXT, b: {PROPS: {c: TEXT}}}", "spec.* spec.b.*"},
		{"OPEN", "OPEN, PROPS: {l: {type: array, items: TEXT}}", ""},
		{"PROPS: {a: TEXT}", "type: object, additionalProperties: TEXT", ""},
		{"type: object, additionalProperties: TEXT", "PROPS: {a: TEXT}", "spec.*"},
		{"additionalProperties: {PROPS: {a: TEXT, b: TEXT}}", "additionalProperties: {PROPS: {a: TEXT}}", "spec.*.b"},
		{"PROPS: {a: {PROPS: {b: TEXT}}}", "type: object, additionalProperties: true", "spec.a.b"},
		{"type: array, items: {PROPS: {a: TEXT, b: TEXT}}", "type: array, items: {PROPS: {a: TEXT}}", "spec[*].b"},
		{"type: array, items: {PROPS: {a: TEXT, b: TEXT}}", "OPEN, type: array, items: {PROPS: {a: TEXT}}", ""},
		{"PROPS: {a: {x-kubernetes-int-or-string: true}}", "PROPS: {a: TEXT}", ""},
		{"x-kubernetes-embedded-resource: true, PROPS: {kind: TEXT}", "PROPS: {kind: TEXT}", "spec.apiVersion spec.metadata"},
	} {
		old, now := parseCRD(t, "versions: ["+version("v1", true, tc.old)+"]"), parseCRD(t, "versions: ["+version("v1", true, tc.now)+"]")
		var got []string
		for _, dropped := range now.Drops(old) {
			got = append(got, dropped.Field)
		}
		if strings.Join(got, " ") != tc.want || old.Drops(old) != nil || now.Drops(now) != nil {
			t.Errorf("%s to %s: got %q, want %q", tc.old, tc.now, got, tc.want)
		}
	}
}

func TestCRDDropsVersions(t *testing.T) {
	const wide, narrow = "PROPS: {a: TEXT, b: TEXT}", "PROPS: {a: TEXT}"
	old := parseCRD(t, "versions: ["+version("v1", true, wide)+", "+version("v2", false, narrow)+"]")
	moved := "versions: [" + version("v1", false, wide) + ", " + version("v2", true, narrow) + "]"
	for now, want := range map[string]string{
		"versions: [" + version("v1", true, wide) + "]":             "[version v2]",
		"versions: [" + version("v1", true, wide) + ", {name: v2}]": "[version v2]",
		"versions: [" + version("v2", true, narrow) + "]":           "[version v1 spec.b (v1)]",
		moved: "[spec.b (v1)]",
		moved + ", conversion: {strategy: Webhook}": "[]",
		moved + ", preserveUnknownFields: true":     "[]",
	} {
		if got := fmt.Sprint(parseCRD(t, now).Drops(old)); got != want {
			t.Errorf("%s: got %s, want %s", now, got, want)
		}
	}
}

func TestCRDVersionPrunes(t *testing.T) {
	crd := parseCRD(t, "versions: ["+version("v1", true, "PROPS: {open: {OPEN}, l: {type: array, items: {PROPS: {a: TEXT}}}}")+"]")
	thing := mustRead(t, "{apiVersion: a.test/v1, kind: Thing, metadata: {name: t}, spec: {open: {x: {z: 1}}, gone: {x: 1}, l: [{a: a, b: b}, {b: b}]}}")[0]
	if got := fmt.Sprint(crd.Storage().Prunes(thing.Object.Object)); got != "[spec.gone spec.l[*].b]" {
		t.Errorf("got %s", got)
	}
}

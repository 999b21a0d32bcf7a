package readiness_test

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/resource"
)

func Example() {
	deployment := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "apps/v1", "kind": "Deployment",
		"metadata": map[string]any{"name": "api", "generation": int64(2)},
		"spec":     map[string]any{"replicas": int64(3)},
		"status":   map[string]any{"observedGeneration": int64(2), "replicas": int64(4), "updatedReplicas": int64(1)},
	}}
	v := readiness.Judge(resource.Resource{Object: deployment}, nil)
	fmt.Printf("%s: %s\n", v.State, v.Reason)
	// Output: progressing: 1 of 3 replicas updated
}

func ExampleParseRules() {
	rules, err := readiness.ParseRules("rules.yaml", []byte(`
- group: example.com
  kind: Database
  readyWhen: status.members >= spec.members
`))
	if err != nil {
		fmt.Println(err)
		return
	}
	database := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "example.com/v1", "kind": "Database",
		"spec":   map[string]any{"members": int64(3)},
		"status": map[string]any{"members": int64(3)},
	}}
	fmt.Println(readiness.Judge(resource.Resource{Object: database}, rules).Reason)
	// Output: ready-when holds: status.members >= spec.members
}

package render_test

import (
	"log"
	"os"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render"
	"github.com/planrun/planrun/resource"
)

func ExampleGraph() {
	p := &plan.Plan{
		Operations: []operation.Operation{
			{ID: "settings", Kind: operation.Create, Resource: resource.ID{Kind: "ConfigMap", Namespace: "shop", Name: "settings"}},
			{ID: "api", Kind: operation.Create, Resource: resource.ID{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "api"}},
		},
		Edges: []plan.Edge{{From: "settings", To: "api", Origin: plan.Inferred, Reason: "mounts it"}},
	}
	if err := render.Graph(os.Stdout, p, render.GraphOptions{Title: "Shop"}); err != nil {
		log.Fatal(err)
	}
	// Output:
	// Shop: 2 resources
	//
	// main
	// └─ namespace shop
	//    ├─ ConfigMap settings  [create]
	//    └─ Deployment api  [create]
	//       └─ after ConfigMap settings  inferred: mounts it
}

func ExampleChanges() {
	p := &plan.Plan{Changes: []plan.Change{{
		Resource: resource.ID{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "api"},
		Effect:   plan.Updated,
		Diff:     []plan.FieldDiff{{Path: "spec.replicas", Before: "2", After: "3"}},
	}}}
	if err := render.Changes(os.Stdout, p, render.ChangesOptions{}); err != nil {
		log.Fatal(err)
	}
	// Output:
	// Plan: 1 to update
	//
	// Update
	//   ~ Deployment shop/api
	//       - spec.replicas: 2
	//       + spec.replicas: 3
}

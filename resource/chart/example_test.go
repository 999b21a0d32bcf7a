package chart_test

import (
	"context"
	"fmt"

	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/resource/chart"
)

// A Deployer's ApplyInput renders the input against its cluster. This renders it without one.
func Example() {
	ctx := context.Background()
	hello, err := chart.Load(ctx, "testdata/hello", chart.Options{})
	if err != nil {
		panic(err)
	}
	input := chart.Input{Chart: hello, Values: chart.Values{"name": "world"}}
	rendering, err := input.Render(ctx, resource.Request{Name: "demo", Namespace: "shop", Revision: 1, Install: true})
	if err != nil {
		panic(err)
	}
	for _, r := range rendering.Resources {
		fmt.Println(r.Source, r.ID, r.Object.Object["data"])
	}
	// Output: hello/templates/greeting.yaml ConfigMap demo map[greeting:Hello, world]
}

package plan_test

import (
	"fmt"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
)

func Example() {
	p := &plan.Plan{
		Operations: []operation.Operation{
			{ID: "database", Kind: operation.Create}, {ID: "api", Kind: operation.Create}, {ID: "docs", Kind: operation.Create},
		},
		Edges: []plan.Edge{{From: "database", To: "api", Reason: "the API reads it"}},
	}
	for _, step := range p.Simulate("database").Steps {
		fmt.Println(step.Operation, step.Outcome)
	}

	p.Edges = append(p.Edges, plan.Edge{From: "api", To: "database", Reason: "the API makes its tables"})
	fmt.Println(p.Validate())
	// Output:
	// database failed
	// api skipped
	// docs succeeded
	// dependency cycle: each of these must end before the next starts
	//      database
	//   -> api: the API reads it
	//   -> database: the API makes its tables
}

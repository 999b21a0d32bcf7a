package executor_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/planrun/planrun/executor"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
)

func Example() {
	p := &plan.Plan{
		Operations: []operation.Operation{
			{ID: "backup", Kind: "script"}, {ID: "migrate", Kind: "script"}, {ID: "announce", Kind: "script"},
		},
		Edges: []plan.Edge{
			{From: "backup", To: "migrate", Reason: "a migration can lose data"},
			{From: "migrate", To: "announce", Reason: "nothing to announce before"},
		},
	}
	runner := executor.RunnerFunc(func(_ context.Context, op operation.Operation) error {
		if op.ID == "migrate" {
			return errors.New("the table is locked")
		}
		return nil
	})
	result, err := executor.Run(context.Background(), p, runner, executor.Options{})
	fmt.Println(err)
	for _, step := range result.Steps {
		fmt.Println(step.Operation, step.Outcome, step.BlockedBy != "")
	}
	// Output:
	// migrate: the table is locked
	// backup succeeded false
	// migrate failed false
	// announce skipped true
}

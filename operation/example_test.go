package operation_test

import (
	"fmt"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/resource"
)

func Example() {
	api := resource.ID{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "api"}
	for _, op := range []operation.Operation{
		{ID: "write", Kind: operation.Update, Resource: api},
		{ID: "wait", Kind: operation.TrackReadiness, Resource: api},
		{ID: "notify", Kind: "notify", Title: "tell the team"},
		{ID: "done", Kind: operation.Barrier},
	} {
		fmt.Printf("%s (takes a slot: %t)\n", op, !op.Kind.Waits())
	}
	// Output:
	// update Deployment shop/api (takes a slot: true)
	// track-readiness Deployment shop/api (takes a slot: false)
	// tell the team (takes a slot: true)
	// done (takes a slot: false)
}

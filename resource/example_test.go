package resource_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/planrun/planrun/resource"
)

func Example() {
	set, err := resource.Read("api.yaml", strings.NewReader(`apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
  annotations:
    planrun.dev/after: Job/migrate
    argocd.argoproj.io/sync-wave: "2"
`))
	if err == nil {
		set, err = resource.Resolve(set.Resources, "shop", nil)
	}
	if err != nil {
		log.Fatal(err)
	}
	api := set.Resources[0]
	fmt.Println(api.ID, "has weight", api.Policy.Weight)
	fmt.Println("after", api.Policy.After[0].Target, "says", api.Policy.After[0].Source)
	// Output:
	// Deployment shop/api has weight 2
	// after Job/migrate says api.yaml:6
}

func ExampleProblems() {
	_, err := resource.Read("db.yaml", strings.NewReader(`apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
    planrun.dev/kep: "true"
stringData:
  pin: 1234
`))
	fmt.Println(err)
	// Output:
	// db.yaml:6: Secret db: annotation planrun.dev/kep: planrun has no such annotation (did you mean "planrun.dev/keep"?)
	// db.yaml:8: Secret db: stringData: the value of "pin" must be a string, not a number; put it in quotes
}

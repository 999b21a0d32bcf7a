package builder_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/planrun/planrun/builder"
	"github.com/planrun/planrun/resource"
)

const manifests = `
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations:
    helm.sh/hook: pre-install
    helm.sh/hook-delete-policy: hook-failed
spec:
  template:
    spec:
      serviceAccountName: migrator
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: migrator
`

// Without a snapshot, the plan is that of a first install.
func Example() {
	set, err := resource.Read("shop.yaml", strings.NewReader(manifests))
	if err != nil {
		log.Fatal(err)
	}
	p, err := builder.Deploy(builder.Input{Name: "shop", Namespace: "shop", Resources: set.Resources})
	if err != nil {
		log.Fatal(err)
	}
	for _, e := range p.Edges {
		if e.To == "pre-install/create/batch/Job/shop/migrate" {
			fmt.Println(e.Reason)
		}
	}

	whatIf := p.Simulate("pre-install/track-readiness/batch/Job/shop/migrate")
	for _, op := range builder.Failure(p, whatIf).Operations {
		fmt.Println(op)
	}
	// Output:
	// Job shop/migrate runs as ServiceAccount shop/migrator; ServiceAccount shop/migrator moved ahead for Job shop/migrate
	// record the release as failed
	// delete Job shop/migrate
	// track-absence Job shop/migrate
}

package kube_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/planrun/planrun/builder"
	"github.com/planrun/planrun/kube"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

// Plan a first install from what the cluster holds, without the deploy package.
func Example() {
	ctx, namespace := context.Background(), os.Getenv("NAMESPACE")
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		log.Fatal(err)
	}
	cluster, err := kube.New(config, kube.Options{})
	if err != nil {
		log.Fatal(err)
	}
	set, err := resource.Read("app.yaml", strings.NewReader(`
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login}}`))
	if err != nil {
		log.Fatal(err)
	}
	snapshot, err := cluster.Observe(ctx, namespace, "app", set.Resources)
	if err != nil {
		log.Fatal(err)
	}
	p, err := builder.Deploy(builder.Input{
		Name: "app", Namespace: namespace, Resources: set.Resources, Snapshot: snapshot, Now: time.Now(), Shape: plan.Shape{Adopt: true},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, change := range p.Changes {
		fmt.Println(change.Effect, change.Resource.Name)
	}
}

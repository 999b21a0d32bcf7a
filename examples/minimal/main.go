// Minimal deploys manifests as the release "app", to the cluster in $KUBECONFIG:
//
//	go run ./examples/minimal NAMESPACE PATH
package main

import (
	"context"
	"log"
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/resource"
)

func apply(ctx context.Context, config *rest.Config, namespace, path string) (*deploy.Result, error) {
	set, err := resource.Load([]string{path}, resource.LoadOptions{})
	if err != nil {
		return nil, err
	}
	deployer, err := deploy.New(config, deploy.Config{})
	if err != nil {
		return nil, err
	}
	return deployer.Apply(ctx, deploy.Release{Name: "app", Namespace: namespace}, set.Resources, deploy.Options{})
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: minimal NAMESPACE PATH")
	}
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		log.Fatal(err)
	}
	result, err := apply(context.Background(), config, os.Args[1], os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("revision %d is %s", result.Release.Revision, result.Release.Status)
}

package deploy_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/resource"
)

// Deploy a release twice: the second time there is nothing to do.
func Example() {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		log.Fatal(err)
	}
	deployer, err := deploy.New(config, deploy.Config{})
	if err != nil {
		log.Fatal(err)
	}
	set, err := resource.Read("app.yaml", strings.NewReader("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}"))
	if err != nil {
		log.Fatal(err)
	}
	app := deploy.Release{Name: "app", Namespace: os.Getenv("NAMESPACE")}
	for range 2 {
		result, err := deployer.Apply(context.Background(), app, set.Resources, deploy.Options{})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(result.Release.Revision, result.Release.Status, result.Changed)
	}
}

// Tell errors apart. This one is found before any request is made.
func Example_errors() {
	deployer, err := deploy.New(&rest.Config{Host: "https://cluster.invalid"}, deploy.Config{})
	if err != nil {
		log.Fatal(err)
	}
	_, err = deployer.Apply(context.Background(), deploy.Release{Name: "app"}, nil, deploy.Options{Parallelism: -1})
	if problems, ok := errors.AsType[resource.Problems](err); ok {
		fmt.Println("fix the input:", problems[0].Message)
	} else if failure, ok := errors.AsType[*deploy.RunError](err); ok {
		fmt.Println("objects at fault:", len(failure.Evidence))
	} else if errors.Is(err, deploy.ErrLocked) {
		fmt.Println("try again later")
	}
	// Output: fix the input: the parallelism and the time-outs cannot be negative
}

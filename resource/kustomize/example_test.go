package kustomize_test

import (
	"fmt"
	"log"

	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/resource/kustomize"
)

func Example() {
	set, err := resource.Load([]string{"testdata/overlay"}, resource.LoadOptions{
		Kustomize: func(dir string) ([]byte, error) { return kustomize.Build(dir, kustomize.Options{}) },
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, r := range set.Resources {
		fmt.Println(r.ID, "from", r.Source)
	}
	// Output: ConfigMap shop/prod-settings from testdata/base/settings.yaml
}

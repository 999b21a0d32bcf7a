package release_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

func Example() {
	set, err := resource.Read("shop.yaml", strings.NewReader("{apiVersion: v1, kind: ConfigMap, metadata: {name: prices}}"))
	if err != nil {
		log.Fatal(err)
	}
	record := release.New(release.Key{Namespace: "shop", Name: "shop", Revision: 1})
	record.Status = release.Deployed
	if err := record.SetResources(set.Resources); err != nil {
		log.Fatal(err)
	}

	ctx, store := context.Background(), release.NewMemoryStore()
	if err := store.Create(ctx, record); err != nil {
		log.Fatal(err)
	}
	stored, err := store.Get(ctx, record.Key)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(stored.Revision, stored.Status)
	fmt.Print(stored.Manifest)
	// Output:
	// 1 deployed
	// ---
	// # Source: shop.yaml
	// apiVersion: v1
	// kind: ConfigMap
	// metadata:
	//   name: prices
}

//go:build realnode

package realnode_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/test/scene"
	"github.com/planrun/planrun/test/testbed"
)

func TestShop(t *testing.T) {
	s := newScene(t)
	apply := func(version string) *scene.Run {
		set, err := resource.Load([]string{filepath.Join(testbed.Root(t), "examples", "shop", version)}, resource.LoadOptions{})
		s.Must(err)
		return s.ApplyWith(deploy.Options{Timeout: 4 * time.Minute}, set.Resources)
	}
	apply("v1").Succeeds().Sees("log Job/migrate")
	apply("v2-broken").Fails(`migrate failed: container "migrate" exited 1`, "prodcuts", "404", "not started because of it: ", "/api") //nolint:misspell // the typo is what breaks the migration
	s.AwaitGone(scene.Manifest("batch/v1", "Job", "migrate", ""))
	apply("v1").Succeeds()
}

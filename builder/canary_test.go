package builder_test

import (
	"testing"

	"github.com/planrun/planrun/resource"
)

func TestAnUnchangedCanaryIsJudgedAfterWhatItTriesOut(t *testing.T) {
	app := func(version string) []resource.Resource {
		return load(t, doc("ConfigMap/c", "version="+version), doc("Deployment/web", mounts("c"), "version="+version),
			"{apiVersion: flagger.app/v1beta1, kind: Canary, metadata: {name: web}, spec: {targetRef: {kind: Deployment, name: web}}}")
	}
	w := newWorld(t)
	w.deploy(app("one"))
	p := w.plan(app("two"))
	edge(t, p, "update ConfigMap/c", "ready Canary/web")
	edge(t, p, "update Deployment/web", "ready Canary/web")
}

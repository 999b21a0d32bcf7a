package economy_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/test/proxy"
	"github.com/planrun/planrun/test/testbed"
)

// hooks are count Jobs that run one after another. Each is done as soon as it exists.
func hooks(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "---\n{apiVersion: batch/v1, kind: Job, metadata: {name: h%d, annotations: {helm.sh/hook: pre-install}}, "+
			"spec: {completions: 0, template: {spec: {restartPolicy: Never, containers: [{name: main, image: busybox}]}}}}\n", i)
	}
	return text.String()
}

// BenchmarkRoundTrips reports how many round trips a release of four ConfigMaps
// waits for, the TLS handshake included: the time that each step takes through a
// slow proxy, divided by the proxy's delay.
func BenchmarkRoundTrips(b *testing.B) {
	const roundTrip = 500 * time.Millisecond
	c := testbed.Shared(b)
	trips := func(rel deploy.Release, step, manifests string) float64 {
		set, err := resource.Read("app.yaml", strings.NewReader(manifests))
		if err != nil {
			b.Fatal(err)
		}
		// A proxy of its own gives the step a new connection.
		deployer, err := deploy.New(proxy.Start(b, c, proxy.Options{RoundTrip: roundTrip}).Config(), deploy.Config{})
		if err != nil {
			b.Fatal(err)
		}
		began := time.Now()
		switch step {
		case "rollback":
			_, err = deployer.Rollback(b.Context(), rel, 0, deploy.Options{})
		case "uninstall":
			_, err = deployer.Uninstall(b.Context(), rel, deploy.Options{})
		default:
			_, err = deployer.Apply(b.Context(), rel, set.Resources, deploy.Options{})
		}
		if err != nil {
			b.Fatal(err)
		}
		// The proxy also delays TCP's handshake, which is not counted.
		return float64(time.Since(began))/float64(roundTrip) - 1
	}
	release := func() deploy.Release { return deploy.Release{Name: "app", Namespace: c.Namespace(b)} }
	for b.Loop() {
		rel := release()
		for i, step := range []string{"install", "no-op", "upgrade", "rollback", "uninstall"} {
			b.ReportMetric(trips(rel, step, configs(4, 4*(i/2))), step)
		}
		b.ReportMetric((trips(release(), "", configs(4, 0)+hooks(6))-trips(release(), "", configs(4, 0)+hooks(1)))/5, "further-hook")
	}
}

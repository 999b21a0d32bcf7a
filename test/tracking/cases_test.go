package tracking_test

import (
	"strings"
	"testing"
	"time"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/test/scene"
	"github.com/planrun/planrun/test/testbed"
)

func TestWhatWouldNeverBeReadyDoesNotHang(t *testing.T) {
	s := scene.New(t)
	class := testbed.Unique("late")
	s.Create(manifest("storage.k8s.io/v1", "StorageClass", class, "provisioner: example.com/none\nvolumeBindingMode: WaitForFirstConsumer"))
	web, db := template("web", works, ""), workload("StatefulSet", "db", template("db", works, ""), "updateStrategy: {type: OnDelete}")
	s.Apply(workload("Deployment", "web", web, ""), db).Succeeds()

	run := s.Apply(
		withImage(workload("Deployment", "web", web, "paused: true"), "v2"),
		withImage(db, "v2"),
		workload("Deployment", "none", template("none", fails, ""), "replicas: 0"),
		job("later", works, "suspend: true"),
		manifest("v1", "PersistentVolumeClaim", "data",
			"spec: {storageClassName: "+class+", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"),
		manifest("v1", "Service", "front", "spec: {type: LoadBalancer, loadBalancerClass: example.com/none, "+
			"allocateLoadBalancerNodePorts: false, externalIPs: [192.0.2.1], ports: [{port: 80}]}"),
		manifest("networking.k8s.io/v1", "Ingress", "front", "spec: {defaultBackend: {service: {name: front, port: {number: 80}}}}"),
	).Succeeds("web is suspended", "db is suspended", "later is suspended")
	for _, object := range []string{"Deployment/none", "PersistentVolumeClaim/data", "Service/front", "Ingress/front"} {
		if state := run.State(object); state != readiness.Ready {
			t.Errorf("%s is %q, want ready", object, state)
		}
	}
}

func TestSuspendedHookHasNotRun(t *testing.T) {
	s := scene.New(t)
	hook := job("migrate", works, "suspend: true", "helm.sh/hook: pre-install")
	run := s.Apply(hook, configMap("after")).Sees("Job/migrate progressing", "has not run")
	if s.Exists(configMap("after")) {
		t.Error("the deploy went past a hook that has not run")
	}
	s.Patch(hook, "spec: {suspend: false}")
	run.Succeeds()
}

// No controller runs on a bare cluster, so the test is as slow a one as it likes.
func TestOldStatusIsNoSuccess(t *testing.T) {
	t.Parallel()
	c := testbed.Private(t, testbed.Bare)
	s := &scene.Scene{T: t, Cluster: c, Release: deploy.Release{Name: "app", Namespace: c.Namespace(t)}}
	s.Configure(deploy.Config{})
	web := deployment("web", works)
	run := s.Apply(web)
	s.SetStatus(web, "{observedGeneration: 1, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}")
	run.Succeeds()

	run = s.Apply(withImage(web, "broken")).Sees("Deployment/web progressing")
	// The old pod is still the available one.
	s.SetStatus(web, "{observedGeneration: 2, updatedReplicas: 0}")
	run.Sees("0 of 1 replicas updated")
	s.SetStatus(web, "{replicas: 2, updatedReplicas: 1}")
	run.Sees("1 not available yet")
	s.SetStatus(web, `{conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]}`)
	run.Fails("the progress deadline passed")
	s.Omits(run.Transcript(), "Deployment/web ready")
}

func TestBrokenRevisionFailsAgainAndItsSuccessorSucceeds(t *testing.T) {
	for _, kind := range []string{"Deployment", "DaemonSet"} {
		t.Run(kind, func(t *testing.T) {
			s := scene.New(t)
			version := func(image, outcome, spec string) string {
				return withImage(workload(kind, "web", template("web", outcome, ""), spec), image)
			}
			broken, spec := version("v2", fails, ""), ""
			s.Apply(version("v1", works, "")).Succeeds()
			s.Apply(broken).Fails(`container "main" exited 1`)
			if kind == "Deployment" {
				s.Patch(broken, "spec: {progressDeadlineSeconds: 1}")
				s.Cluster.Kubectl(t, "-n", s.Release.Namespace, "wait", "deployment/web", "--for=condition=Progressing=False", "--timeout=90s")
				spec = "progressDeadlineSeconds: 600"
			}
			again := s.Apply(broken)
			if again.Fails(`container "main" exited 1`); again.Result.Release.Status != release.Failed {
				t.Errorf("the repeated revision is %s", again.Result.Release.Status)
			}
			s.Apply(version("v3", works, spec)).Succeeds()
		})
	}
}

func TestFailedJobFailsAgain(t *testing.T) {
	s := scene.New(t)
	for range 2 {
		s.Apply(job("load", fails, "")).Fails(`container "main" exited 1`, "BackoffLimitExceeded")
	}
}

func TestJobThatVanishesKeepsItsOutcome(t *testing.T) {
	for name, annotation := range map[string]string{"ordinary": "a: b", "hook": `helm.sh/hook: "pre-install,pre-upgrade"`} {
		t.Run(name, func(t *testing.T) {
			s := scene.New(t)
			good, bad := job("once", works, "ttlSecondsAfterFinished: 0", annotation), job("once", fails, "ttlSecondsAfterFinished: 0", annotation)
			s.Apply(good, configMap("one")).Succeeds()
			s.AwaitGone(good)
			s.Apply(bad, configMap("two")).Fails("BackoffLimitExceeded")
			s.AwaitGone(bad)
		})
	}
}

func TestPassingTroubleIsNoFailure(t *testing.T) {
	s := scene.New(t)
	gated := pod("parked", works, "schedulingGates: [{name: example.com/wait}]")
	run := s.Apply(
		deployment("pulling", hangs), gated,
		workload("Deployment", "homeless", template("homeless", works, "nodeSelector: {zone: none}"), "", "planrun.dev/failure-threshold: 1s"),
		manifest("autoscaling/v2", "HorizontalPodAutoscaler", "pulling",
			"spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: pulling}}"),
		// Its time-out is the clock: it ends well after the threshold above.
		deployment("clock", hangs, "planrun.dev/timeout: 3s", "planrun.dev/fail-mode: ignore"),
	)
	pulling := s.PodOf("pulling")
	s.SetStatus(pulling, waiting("ErrImagePull", "the registry is busy"))
	run.Sees("Deployment/pulling progressing", "the registry is busy")
	s.SetStatus(pulling, waiting("ImagePullBackOff", "backing off"))
	run.Sees("Deployment/homeless progressing", "cannot be scheduled").Sees("Deployment/clock failed")

	s.SetStatus(pulling, serving())
	s.Patch(gated, "spec: {schedulingGates: null}")
	s.Patch(deployment("homeless", works), "spec: {template: {spec: {nodeSelector: null}}}")
	run.Succeeds()
}

func TestTimeOutNamesOnlyWhatIsNotReady(t *testing.T) {
	s := scene.New(t)
	run := s.Apply(
		deployment("fine", works), configMap("plain"), deployment("aside", hangs, "planrun.dev/wait: non-blocking"),
		workload("Deployment", "homeless", template("homeless", works, "nodeSelector: {zone: none}"), ""),
		manifest("v1", "Service", "front", "spec: {type: LoadBalancer, loadBalancerClass: example.com/none, "+
			"allocateLoadBalancerNodePorts: false, ports: [{port: 80}]}"),
		configMap("next", "planrun.dev/after: Deployment/homeless"),
	).Sees("Deployment/fine ready").Sees("ConfigMap/plain ready").Sees("Service/front progressing").Sees("homeless progressing", "scheduled")
	failure := run.TimesOut("timed out\n", "homeless is not ready: new pod homeless-", "cannot be scheduled", "front is not ready: ", "not started because of them: ConfigMap")
	s.Omits(failure.Text, "/fine", "/plain", "/aside", "deadline exceeded")
}

func TestSomebodyElsesPauseIsNoSuccess(t *testing.T) {
	s := scene.New(t)
	web := deployment("web", works)
	nightly := manifest("batch/v1", "CronJob", "nightly",
		"spec: {schedule: '0 0 1 1 *', jobTemplate: {spec: {template: "+template("nightly", works, "restartPolicy: Never")+"}}}")
	s.Apply(web, nightly).Succeeds()
	s.Patch(web, "spec: {paused: true}")
	s.Patch(nightly, "spec: {suspend: true}")
	s.Apply(web, nightly).Succeeds("web is suspended", "nightly is suspended")

	run := s.Apply(withImage(web, "v2"), withImage(nightly, "v2")).Sees("Deployment/web progressing", "spec.paused, which its manifest does not set")
	s.Patch(web, "spec: {paused: false}")
	run.Succeeds("nightly is suspended")
}

func TestEvictedPodsAreReplaced(t *testing.T) {
	s := scene.New(t)
	run := s.Apply(deployment("web", hangs, "planrun.dev/failures-allowed-per-replica: '0'"))
	s.SetStatus(s.PodOf("web"), "{phase: Failed, reason: Evicted, message: low on disk}")
	run.Sees("Deployment/web progressing", "new pod web-", "is Pending")
	s.SetStatus(s.PodOf("web"), serving())
	run.Succeeds()
}

func TestContainerWithoutAProbeMustStayUp(t *testing.T) {
	s := scene.New(t)
	run := s.Apply(strings.Replace(deployment("web", hangs), probe, "", 1))
	web := s.PodOf("web")
	began := time.Now()
	s.SetStatus(web, serving())
	run.Succeeds()
	// A lower bound, which no slowness of the machine can break. test/realnode has the container that exits.
	if took := time.Since(began); took < 3*time.Second {
		t.Errorf("deployed %s after the container started", took)
	}
	_, afterReady, _ := strings.Cut(run.Sees("Deployment/web ready").Transcript(), "Deployment/web ready")
	s.Omits(afterReady, "progressing")
}

func TestBarePodIsNotReadyOnItsOldContainer(t *testing.T) {
	s := scene.New(t)
	web := pod("web", hangs, "")
	run := s.Apply(web)
	s.SetStatus(web, serving())
	run.Succeeds()

	run = s.Apply(withImage(web, "v2")).Sees("Pod/web progressing", `its new image "v2"`)
	s.SetStatus(web, withImage(podStatus(true, 1, "running: {}", "terminated: {exitCode: 137}"), "v2"))
	s.Omits(run.Succeeds().Transcript(), "exited")
}

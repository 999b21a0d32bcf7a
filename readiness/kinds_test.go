package readiness

import (
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/resource"
)

// object builds one of generation 2 from "apiVersion Kind" and the inside of a YAML flow mapping.
func object(t *testing.T, kind, body string) resource.Resource {
	t.Helper()
	o := map[string]any{"metadata": map[string]any{"name": "x", "generation": 2}}
	if err := yaml.Unmarshal([]byte("{"+body+"}"), &o); err != nil {
		t.Fatal(err)
	}
	o["apiVersion"], o["kind"], _ = strings.Cut(kind, " ")
	return resource.Resource{Object: &unstructured.Unstructured{Object: o}}
}

type verdictCase struct {
	body   string
	state  State
	reason string
}

func checkVerdicts(t *testing.T, byKind map[string][]verdictCase) {
	t.Helper()
	for kind, cases := range byKind {
		for _, c := range cases {
			if v := Judge(object(t, kind, c.body), nil); v.State != c.state || !strings.Contains(v.Reason, c.reason) {
				t.Errorf("%s {%s}:\n got %v\nwant %s with %q", kind, c.body, v, c.state, c.reason)
			}
		}
	}
}

// conditions turns "Type=Status/Reason" into a field.
func conditions(list ...string) string {
	for i, c := range list {
		name, rest, _ := strings.Cut(c, "=")
		status, reason, _ := strings.Cut(rest, "/")
		reason, generation, _ := strings.Cut(reason, "@")
		list[i] = "{type: " + name + ", status: '" + status + "', reason: '" + reason + "', observedGeneration: '" + generation + "'}"
	}
	return "conditions: [" + strings.Join(list, ", ") + "]"
}

func status(fields ...string) string { return "status: {" + strings.Join(fields, ", ") + "}" }

const (
	seen     = "observedGeneration: 2"
	oneReady = "replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1"
)

func TestWorkloads(t *testing.T) {
	deadline := conditions("Progressing=False/ProgressDeadlineExceeded")
	const onDelete = "spec: {updateStrategy: {type: OnDelete}}, "
	checkVerdicts(t, map[string][]verdictCase{
		"apps/v1 Deployment": {
			{"", Progressing, "generation 2"},
			{status(seen, oneReady), Ready, "1 of 1"},
			{status("observedGeneration: 1", oneReady), Progressing, "generation 2"},
			{status("observedGeneration: 1", deadline), Progressing, "generation 2"},
			{status(seen, deadline), Failed, "progress deadline"},
			{status(seen, oneReady, deadline), Ready, ""},
			{status(seen, "replicas: 2, updatedReplicas: 1, availableReplicas: 1"), Progressing, "1 not available"},
			{status(seen, "replicas: 2, updatedReplicas: 1, availableReplicas: 2"), Progressing, "1 old"},
			{status(seen, conditions("ReplicaFailure=True/FailedCreate")), Progressing, "cannot create pods"},
			{"spec: {paused: true}", Suspended, "paused"},
			{"spec: {replicas: 0}, " + status(seen), Ready, "zero"},
			{"spec: {replicas: 0}, " + status(seen, oneReady), Progressing, "scaling down"},
			{"metadata: {deletionTimestamp: now, finalizers: [a/b]}, " + status(oneReady), Terminating, "a/b"},
		},
		"apps/v1 StatefulSet": {
			{status(seen, oneReady), Ready, ""},
			{status(seen, "replicas: 1, readyReplicas: 1, currentRevision: a, updateRevision: b"), Progressing, "0 of 1 replicas updated"},
			{"spec: {minReadySeconds: 5}, " + status(seen, "replicas: 1, readyReplicas: 1, updatedReplicas: 1"), Progressing, "available"},
			{"spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}}, " + status(seen, "replicas: 3, readyReplicas: 3, updatedReplicas: 1"), Ready, "partition"},
			{onDelete + status(seen, "replicas: 1, readyReplicas: 1, currentRevision: a, updateRevision: b"), Suspended, "OnDelete"},
			{onDelete + status(seen, "replicas: 1, updatedReplicas: 1"), Progressing, "0 of 1"},
		},
		"apps/v1 DaemonSet": {
			{status(seen), Ready, "no node"},
			{status("desiredNumberScheduled: 0"), Progressing, "generation"},
			{status(seen, "desiredNumberScheduled: 2, numberAvailable: 2, updatedNumberScheduled: 1"), Progressing, "1 of 2 pods updated"},
			{onDelete + status(seen, "desiredNumberScheduled: 2, numberAvailable: 2"), Suspended, "OnDelete"},
		},
		"apps/v1 ReplicaSet":       {{status(seen, oneReady), Ready, ""}, {status(seen, "replicas: 1"), Progressing, "0 of 1"}},
		"v1 ReplicationController": {{status(seen, oneReady), Ready, ""}, {status(seen, "replicas: 1"), Progressing, "0 of 1"}},
		"batch/v1 CronJob":         {{"", Ready, ""}, {"spec: {suspend: true}", Suspended, ""}},
		"batch/v1 Job": {
			{status("active: 1"), Progressing, "running"},
			{status("failed: 2"), Progressing, "2"},
			{status(conditions("Complete=True")), Ready, "completed"},
			{status(conditions("FailureTarget=True/BackoffLimitExceeded")), Failed, "BackoffLimitExceeded"},
			{"spec: {suspend: true}", Suspended, ""},
		},
		"v1 Pod": {
			{status("phase: Running", "conditions: [{type: Ready, status: 'True'}]"), Ready, ""},
			{"spec: {restartPolicy: Never}, " + status("phase: Running", "conditions: [{type: Ready, status: 'True'}]"), Progressing, "running"},
			{status("phase: Failed, reason: Evicted"), Failed, "Evicted"},
			{status("containerStatuses: [{name: a, state: {waiting: {reason: InvalidImageName}}}]"), Failed, "InvalidImageName"},
			{status("containerStatuses: [{name: a, state: {waiting: {reason: ErrImagePull}}}]"), Progressing, "cannot pull"},
			{status("initContainerStatuses: [{name: a, restartCount: 2, state: {terminated: {exitCode: 7}}}]"), Failed, `init container "a" exited 7, three times`},
		},
	})
}

func TestOtherBuiltinKinds(t *testing.T) {
	checkVerdicts(t, map[string][]verdictCase{
		"v1 ConfigMap":                 {{"", Ready, "exists"}},
		"v1 Namespace":                 {{"", Ready, ""}, {status("phase: Terminating"), Terminating, ""}},
		"networking.k8s.io/v1 Ingress": {{"", Ready, "no address"}},
		"v1 PersistentVolumeClaim":     {{"", Progressing, ""}, {status("phase: Bound"), Ready, ""}, {status("phase: Lost"), Failed, ""}},
		"v1 Service": {
			{"", Ready, ""},
			{"spec: {type: LoadBalancer}", Progressing, "address"},
			{"spec: {type: LoadBalancer, externalIPs: [192.0.2.1]}", Ready, "external"},
			{"spec: {type: LoadBalancer}, " + status("loadBalancer: {ingress: [{ip: 192.0.2.1}]}"), Ready, "192.0.2.1"},
		},
		"policy/v1 PodDisruptionBudget": {{"", Progressing, ""}, {status(seen, "desiredHealthy: 1"), Ready, ""}},
		"autoscaling/v2 HorizontalPodAutoscaler": {
			{"", Ready, ""},
			{status(conditions("AbleToScale=True", "ScalingActive=False/FailedGetResourceMetric")), Unknown, "not scaling yet"},
			{status(conditions("AbleToScale=False/FailedGetScale")), Progressing, "target"},
		},
		"apiextensions.k8s.io/v1 CustomResourceDefinition": {
			{"", Progressing, ""},
			{status(conditions("Established=True")), Ready, ""},
			{status(conditions("Established=True", "NamesAccepted=False")), Failed, "names"},
		},
		"apiregistration.k8s.io/v1 APIService": {
			{status(conditions("Available=False/MissingEndpoints")), Progressing, "MissingEndpoints"},
			{status(conditions("Available=True")), Ready, ""},
		},
	})
}

func TestVendorKinds(t *testing.T) {
	rolledOut := conditions("Progressing=True/NewReplicationControllerAvailable")
	const paused = "phase: Paused, currentStepIndex: 0, pauseConditions: [{reason: CanaryPauseStep}]"
	parent := func(name string, list ...string) string {
		return "{parentRef: {name: " + name + "}, " + conditions(list...) + "}"
	}
	checkVerdicts(t, map[string][]verdictCase{
		"apps.openshift.io/v1 DeploymentConfig": {
			{status(seen, "latestVersion: 2", oneReady, rolledOut), Ready, ""},
			{status("observedGeneration: 1, latestVersion: 2", oneReady, rolledOut), Progressing, "generation"},
			{status(seen, "latestVersion: 2", oneReady, `conditions: [{type: Progressing, reason: NewReplicationControllerAvailable, message: 'rc "x-1" done'}]`), Progressing, "version 2"},
			{status(seen, "latestVersion: 2", conditions("Progressing=False/ProgressDeadlineExceeded")), Failed, "timed out"},
			{status(seen, "latestVersion: 2", conditions("Progressing=False/RolloutCancelled")), Failed, "cancelled"},
			{"spec: {test: true}, " + status(seen, "latestVersion: 2", rolledOut), Ready, "test"},
			{"spec: {triggers: [{imageChangeParams: {automatic: true, from: {name: 'a:b'}}}]}, " + status(seen, "latestVersion: 0"), Progressing, "a:b"},
			{"spec: {triggers: []}, " + status(seen, "latestVersion: 0"), Suspended, "by hand"},
		},
		"flagger.app/v1beta1 Canary": {
			{"", Progressing, ""}, {status("phase: Initialized"), Ready, ""},
			{status("phase: Promoting"), Progressing, ""}, {status("phase: Failed"), Failed, ""},
		},
		"argoproj.io/v1alpha1 Rollout": {
			{status("observedGeneration: '1', phase: Healthy"), Progressing, "generation"},
			{status("observedGeneration: '2', phase: Healthy"), Ready, ""},
			{status("phase: Degraded, message: aborted"), Failed, "aborted"},
			{"spec: {strategy: {canary: {steps: [{pause: {}}]}}}, " + status(paused), Suspended, "promoted"},
			{"spec: {strategy: {canary: {steps: [{pause: {duration: 10}}]}}}, " + status(paused), Progressing, "timed"},
		},
		"gateway.networking.k8s.io/v1 Gateway": {
			{status(conditions("Accepted=True", "Programmed=True/@2")), Ready, ""},
			{status(conditions("Accepted=True", "Programmed=True/@1")), Progressing, "Programmed"},
			{status(conditions("Programmed=True"), "listeners: [{name: web, "+conditions("ResolvedRefs=False")+"}]"), Progressing, "listener web"},
		},
		"gateway.networking.k8s.io/v1 HTTPRoute": {
			{"spec: {}", Unknown, "unverified"},
			{status("parents: [" + parent("a", "Accepted=False/@1") + ", " + parent("b", "Accepted=True/@2") + "]"), Ready, "parent b"},
			{"spec: {parentRefs: [{name: a}, {name: b}]}, " + status("parents: ["+parent("a", "Accepted=True/@1")+", "+parent("b", "Accepted=True/@2")+"]"), Progressing, ""},
			{status("parents: [" + parent("a", "Accepted=False/UnsupportedValue") + "]"), Failed, "UnsupportedValue"},
		},
		"cert-manager.io/v1 Certificate": {
			{"spec: {}", Progressing, ""},
			{status(conditions("Ready=True/@2", "Issuing=True/Renewing")), Ready, ""},
			{status("lastFailureTime: x", conditions("Ready=False", "Issuing=False/Failed@2")), Failed, "Issuing"},
			{status("lastFailureTime: x", conditions("Ready=False", "Issuing=False/Failed@1")), Progressing, ""},
		},
		"cert-manager.io/v1 CertificateRequest": {{status(conditions("Denied=True")), Failed, ""}, {status(conditions("Ready=False/Pending")), Progressing, ""}},
		"source.toolkit.fluxcd.io/v1 HelmRepository": {
			{"spec: {type: oci}, " + status("observedGeneration: -1"), Ready, "data"},
			{status("observedGeneration: -1"), Progressing, ""},
			{status("observedGeneration: 1", conditions("Ready=False/Failed@2")), Progressing, "Failed"},
			{status(seen, conditions("Ready=False", "Stalled=True/@2")), Failed, "Stalled"},
			{status("observedGeneration: 1", conditions("Stalled=True")), Progressing, ""},
		},
	})
}

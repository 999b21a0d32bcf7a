package readiness

import (
	"maps"
	"reflect"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"pgregory.net/rapid"
)

func TestGeneralRules(t *testing.T) {
	checkVerdicts(t, map[string][]verdictCase{
		"example.com/v1 Widget": {
			{"spec: {size: 1}", Unknown, "unverified"},
			{"data: {a: b}", Ready, "only data"},
			{status("colour: blue"), Unknown, "unverified"},
			{status("observedGeneration: '2'", conditions("Ready=True")), Ready, ""},
			{status("observedGeneration: '1'", conditions("Ready=True")), Progressing, "generation 2"},
			{status(conditions("Ready=True/@1")), Progressing, "earlier generation"},
			{status(conditions("Stalled=True/@1", "Ready=True/@2")), Ready, ""},
			{status(conditions("Ready=False/ReconcileError")), Progressing, "ReconcileError"},
			{status(conditions("Ready=False", "Ready=True")), Ready, ""},
			{status(conditions("Ready=True", "Synced=False")), Progressing, "Synced"},
			{status(conditions("Ready=True", "BackupReady=False")), Ready, ""},
			{status(conditions("Ready=False", "Stalled=True")), Failed, "Stalled"},
			{status(conditions("Available=True", "Progressing=True/NewReplicaSetAvailable")), Ready, ""},
			{status(conditions("Available=True", "Progressing=True/ReplicaSetUpdated")), Progressing, ""},
			{status(conditions("Succeeded=Unknown/Running")), Progressing, ""},
			{status(conditions("Succeeded=False/Failed")), Failed, ""},
			{status("phase: Running"), Ready, ""},
			{status("phase: Error"), Progressing, ""},
			{status("phase: Failed, message: no disk"), Failed, "no disk"},
			{status("state: NOT_READY"), Progressing, ""},
			{status("ready: false"), Progressing, ""},
			{status("phase: Ready, lastBackupStatus: Failed"), Ready, ""},
			{status("zones: [{state: Ready}, {state: Failed}]"), Progressing, "status.zones"},
			{status(conditions("Ready=True", "LastOperation=False/ApplyFailure")), Progressing, "ApplyFailure"},
			{status(conditions("Ready=True", "LastBackup=False/BackupFailed")), Ready, ""},
			{status(conditions("Ready=True", "ReconcileError=True")), Progressing, "ReconcileError"},
			{status(conditions("Ready=True", "Warning=True/DeprecatedFields")), Ready, ""},
			{status(conditions("Rebalancing=True")), Progressing, ""},
			{status(conditions("Database=Pending")), Progressing, ""},
			{status(conditions("Running=True/Successful")), Ready, ""},
			{status("conditions: {Ready: {status: 'False'}}"), Progressing, "Ready is False"},
			{status("conditions: []"), Progressing, "to report conditions"},
			{status("phase: Upgrading cluster", conditions("Ready=True")), Progressing, "Upgrading"},
			{status("phase: Running, health: yellow"), Progressing, "yellow"},
			{status("phase: MigrationComplete"), Ready, ""},
			{status("phase: Maintenance"), Progressing, ""},
			{status("state: Unregistered"), Progressing, ""},
			{status("phase: ''"), Progressing, "not set yet"},
			{status("phase: Running, routerStatus: DEPLOYING"), Progressing, "routerStatus"},
			{status("phase: Running, backupStatus: Failed, backup: {state: Failed}, lastError: x"), Ready, ""},
			{status("phase: Running, proxy: {state: error}"), Progressing, "status.proxy.state"},
			{status("workers: {tasksStatus: x, pool: [{health: Unhealthy}]}", conditions("Ready=True")), Progressing, "status.workers.pool.health"},
			{status("pool: [{health: Unhealthy}]", conditions("Ready=True/@2")), Ready, ""},
			{status("phase: Running, events: [{status: Failed}]"), Ready, ""},
			{status("lastOperation: {state: Processing}"), Progressing, "lastOperation"},
			{status(conditions("Approved=False")), Progressing, "Approved"},
			{status("validationErrors: [x]"), Progressing, "an error"},
			{status("message: cannot reach the server"), Progressing, "cannot reach"},
			{status("state: Completed, passed: false"), Progressing, "passed is false"},
			{status("availableNodes: 1, expectedNodes: 2"), Progressing, "1 of 2"},
			{status("phase: Running, ready: 1/3"), Progressing, "1 of 3"},
			{status("phase: Running, currentVersion: '1.2', targetVersion: '1.3'"), Progressing, "targetVersion is 1.3"},
			{status("lastReconciledGeneration: 1, phase: Running"), Progressing, "generation 2"},
			{"spec: {replicas: 3}, " + status("phase: Running, readyReplicas: 2"), Progressing, "2 of 3"},
			{"spec: {paused: true}, " + status("observedGeneration: 1"), Suspended, "spec.paused"},
			{"spec: {job: {state: suspended}}", Suspended, "spec.job.state"},
		},
		"example.com/v1 BackupJob": {{status("phase: Running"), Progressing, ""}, {status("phase: Completed"), Ready, ""}},
		"example.com/v1 TrainJob": {
			{status(conditions("Created=True", "Running=True")), Progressing, ""}, {status(conditions("Running=False", "Succeeded=True")), Ready, ""},
		},
	})
}

// The rules are called directly, since Judge would turn a panic into a verdict.
func TestRulesTakeAnyShape(t *testing.T) {
	kinds := []schema.GroupKind{{Group: "example.com", Kind: "Widget"}}
	for _, group := range slices.Sorted(maps.Keys(kindRules)) {
		for _, kind := range slices.Sorted(maps.Keys(kindRules[group])) {
			kinds = append(kinds, schema.GroupKind{Group: group, Kind: kind})
		}
	}
	keys := rapid.SampledFrom([]string{"conditions", "type", "status", "reason", "phase", "replicas", "observedGeneration",
		"parents", "listeners", "containerStatuses", "state", "currentStepIndex", "loadBalancer", "ingress", ""})
	var value func(depth int) *rapid.Generator[any]
	value = func(depth int) *rapid.Generator[any] {
		leaf := rapid.SampledFrom([]any{nil, true, int64(-1), int64(2), 1.5, "", "Ready", "True", "Failed", "é"})
		if depth == 0 {
			return leaf
		}
		inner := value(depth - 1)
		return rapid.OneOf(leaf, rapid.SliceOfN(inner, 0, 3).AsAny(), rapid.MapOfN(keys, inner, 0, 4).AsAny())
	}
	part := rapid.MapOfN(keys, value(3), 0, 5)
	rapid.Check(t, func(t *rapid.T) {
		o := &unstructured.Unstructured{Object: map[string]any{"spec": part.Draw(t, "spec"), "status": part.Draw(t, "status")}}
		before := runtime.DeepCopyJSON(o.Object)
		for _, kind := range kinds {
			v := builtin(kind)(o.Object)
			if v.State == "" || v.Reason == "" || v != builtin(kind)(o.Object) || !reflect.DeepEqual(before, o.Object) {
				t.Fatalf("%s: %v is empty or not repeatable, or the object changed", kind, v)
			}
		}
	})
}

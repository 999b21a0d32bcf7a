package tracking_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/test/scene"
	"github.com/planrun/planrun/test/testbed"
)

// define adds a kind that no controller looks after.
func define(s *scene.Scene, group, kind string, hasStatus bool) {
	s.Helper()
	plural := strings.ToLower(kind) + "s"
	s.Create(manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", plural+"."+group, fmt.Sprintf(
		"spec: {group: %s, scope: Namespaced, names: {kind: %s, plural: %s}, versions: [{name: v1, served: true, storage: true, "+
			"subresources: {%s}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}",
		group, kind, plural, map[bool]string{true: "status: {}"}[hasStatus])))
	testbed.Eventually(s, func() error {
		_, err := s.Cluster.Dynamic.Resource(schema.GroupVersionResource{Group: group, Version: "v1", Resource: plural}).
			Namespace(s.Release.Namespace).List(s.Context(), metav1.ListOptions{})
		if err == nil {
			_, err = s.Cluster.Client.Discovery().ServerResourcesForGroupVersion(group + "/v1")
		}
		return err
	})
}

func TestCustomResources(t *testing.T) {
	t.Parallel()
	group := testbed.Unique("tracking") + ".example.com"
	owner := &scene.Scene{T: t, Cluster: testbed.Shared(t), Release: deploy.Release{Namespace: "default"}}
	define(owner, group, "Database", true)
	define(owner, group, "Setting", false)
	database := func(members int, annotations ...string) string {
		return manifest(group+"/v1", "Database", "db", fmt.Sprintf("spec: {members: %d}", members), annotations...)
	}
	db, kind := database(3), schema.GroupKind{Group: group, Kind: "Database"}
	const starting = `{observedGeneration: "1", conditions: [{type: Ready, status: "False", message: starting}]}`

	t.Run("no status", func(t *testing.T) {
		scene.New(t).Apply(db).Sees("Database/db progressing", "waiting for a status").Succeeds("db is unknown", "unverified")
	})
	t.Run("only data", func(t *testing.T) {
		s := scene.New(t)
		run := s.Apply(manifest(group+"/v1", "Setting", "colour", "spec: {value: red}")).Sees("Setting/colour ready").Succeeds()
		s.Omits(run.Transcript(), "progressing", "warning")
	})
	t.Run("generation as a string", func(t *testing.T) {
		s := scene.New(t)
		s.Create(db)
		s.SetStatus(db, `{observedGeneration: "1", conditions: [{type: Ready, status: "True"}]}`)
		run := s.ApplyWith(deploy.Options{Shape: plan.Shape{Adopt: true}}, s.Load(database(5))).Sees("Database/db progressing", "generation")
		s.SetStatus(db, `{observedGeneration: "2"}`)
		run.Sees("Database/db ready").Succeeds()
	})
	t.Run("stalled", func(t *testing.T) {
		s := scene.New(t)
		s.Create(db)
		s.SetStatus(db, starting)
		run := s.ApplyWith(deploy.Options{Shape: plan.Shape{Adopt: true}}, s.Load(db)).Sees("Database/db progressing", "starting")
		s.SetStatus(db, `{conditions: [{type: Stalled, status: "True", message: "no such \e[31mplan"}]}`)
		s.Omits(run.Fails("db failed", "no such", "plan").Text, "\x1b")
	})

	const readyWhen, failedWhen = "status.up >= spec.members", "status.disk == 'full'"
	file, err := readiness.ParseRules("rules.yaml", fmt.Appendf(nil, "- {group: %s, kind: Database, readyWhen: %q, failedWhen: %q}", group, readyWhen, failedWhen))
	owner.Must(err)
	inGo := func(object *unstructured.Unstructured) readiness.Verdict {
		status, _ := object.Object["status"].(map[string]any)
		switch {
		case status["disk"] == "full":
			return readiness.Verdict{State: readiness.Failed, Reason: "the disk is full"}
		case status["up"] == int64(3):
			return readiness.Verdict{State: readiness.Ready, Reason: "all up"}
		}
		return readiness.Verdict{State: readiness.Progressing, Reason: "not all up"}
	}
	never := func(*unstructured.Unstructured) readiness.Verdict { return readiness.Verdict{State: readiness.Failed} }
	for name, tt := range map[string]struct {
		db    string
		rules readiness.Rules
	}{
		"annotations": {database(3, fmt.Sprintf("planrun.dev/ready-when: %q, planrun.dev/failed-when: %q", readyWhen, failedWhen)), readiness.Rules{kind: never}},
		"file":        {db, file},
		"Go":          {db, readiness.Rules{kind: inGo}},
	} {
		t.Run("rule from "+name, func(t *testing.T) {
			s := scene.New(t)
			s.Configure(deploy.Config{Rules: tt.rules})
			s.Create(tt.db)
			// The general rules would let this go on.
			s.SetStatus(db, `{up: 1, disk: fine, conditions: [{type: Ready, status: "True"}]}`)
			run := s.ApplyWith(deploy.Options{Shape: plan.Shape{Adopt: true}}, s.Load(tt.db)).Sees("Database/db progressing")
			s.SetStatus(db, "{up: 3}")
			run.Succeeds()
			s.SetStatus(db, "{disk: full}")
			s.Apply(tt.db).Fails("db failed", "full")
		})
	}
}

func TestDeploymentConfig(t *testing.T) {
	s := scene.New(t)
	define(s, "apps.openshift.io", "DeploymentConfig", true)
	config := manifest("apps.openshift.io/v1", "DeploymentConfig", "web", "spec: {replicas: 1, template: "+template("web", works, "")+"}")
	status := func(version int, reason string) string {
		return fmt.Sprintf(`{observedGeneration: %d, latestVersion: %[1]d, replicas: 1, updatedReplicas: 1, availableReplicas: 1, `+
			`conditions: [{type: Progressing, reason: %s, message: 'replication controller "web-%[1]d"'}]}`, version, reason)
	}
	deployer := func(version int, outcome string) string {
		return strings.Replace(pod(fmt.Sprintf("web-%d-deploy", version), outcome, "restartPolicy: Never"),
			"metadata: {", fmt.Sprintf("metadata: {labels: {openshift.io/deployer-pod-for.name: web-%d}, ", version), 1)
	}

	run := s.Apply(config)
	s.SetStatus(config, status(1, "ReplicationControllerUpdated"))
	s.Create(deployer(1, fails))
	run.Sees("DeploymentConfig/web progressing", "exited 1")
	s.SetStatus(config, status(1, "ProgressDeadlineExceeded"))
	run.Fails("version 1 failed", "pod web-1-deploy")

	run = s.Apply(withImage(config, "v2")).Sees("DeploymentConfig/web progressing")
	s.SetStatus(config, status(2, "ReplicationControllerUpdated"))
	s.Create(deployer(2, works))
	run.Sees("rolling out version 2")
	s.SetStatus(config, status(2, "NewReplicationControllerAvailable"))
	s.Omits(run.Succeeds().Transcript(), "exited 1")
}

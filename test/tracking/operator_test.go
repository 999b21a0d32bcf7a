package tracking_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/readiness"
	"github.com/planrun/planrun/test/proxy"
	"github.com/planrun/planrun/test/scene"
	"github.com/planrun/planrun/test/testbed"
)

// operator is a small controller of Servers. It names no generation, takes its time,
// and calls a Server ready as soon as it has written the Deployment.
type operator struct {
	*scene.Scene
	group string
	delay time.Duration
	// workload is the name of the Deployment that it makes; empty if it makes none.
	workload string
}

func (o operator) server(image, outcome string) string {
	return manifest(o.group+"/v1", "Server", "db", fmt.Sprintf("spec: {image: %s, outcome: %s}", image, outcome))
}

// start runs the operator until the test ends.
func (o operator) start() operator {
	var running sync.WaitGroup
	o.Cleanup(running.Wait)
	servers := o.Cluster.Dynamic.Resource(schema.GroupVersionResource{Group: o.group, Version: "v1", Resource: "servers"}).Namespace(o.Release.Namespace)
	ctx := o.Context()
	running.Go(func() {
		for done := int64(0); sleep(ctx, 100*time.Millisecond); {
			server, err := servers.Get(ctx, "db", metav1.GetOptions{})
			if err != nil || server.GetGeneration() == done || !sleep(ctx, o.delay) {
				continue
			}
			status, err := o.reconcile(ctx, server)
			if err == nil {
				_, err = servers.Patch(ctx, "db", types.MergePatchType, []byte(status), metav1.PatchOptions{FieldManager: "operator"}, "status")
			}
			if err == nil {
				done = server.GetGeneration()
			}
		}
	})
	return o
}

func (o operator) reconcile(ctx context.Context, server *unstructured.Unstructured) (status string, err error) {
	spec := fields.Map(server.Object).Map("spec")
	if o.workload == "" {
		phase := map[bool]string{true: "Failed", false: "Ready"}[spec.Text("outcome") == fails]
		return fmt.Sprintf(`{"status": {"phase": %q}}`, phase), nil
	}
	var owned appsv1.Deployment
	if err := yaml.Unmarshal([]byte(withImage(deployment(o.workload, spec.Text("outcome")), spec.Text("image"))), &owned); err != nil {
		return "", err
	}
	owned.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(server, server.GroupVersionKind())}
	deployments := o.Cluster.Client.AppsV1().Deployments(o.Release.Namespace)
	if _, err = deployments.Update(ctx, &owned, metav1.UpdateOptions{}); err != nil {
		_, err = deployments.Create(ctx, &owned, metav1.CreateOptions{})
	}
	return `{"status": {"phase": "Ready"}}`, err
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func (o operator) status() deploy.ResourceStatus {
	o.Helper()
	status, err := o.Deployer.Status(o.Context(), o.Release)
	o.Must(err)
	return status.Resources[0]
}

func TestOperator(t *testing.T) {
	t.Parallel()
	group := testbed.Unique("operator") + ".example.com"
	define(&scene.Scene{T: t, Cluster: testbed.Shared(t), Release: deploy.Release{Namespace: "default"}}, group, "Server", true)
	const crashes = `its Deployment %s: container "main" exited 1`

	t.Run("a slow status is waited for", func(t *testing.T) {
		o := operator{scene.New(t), group, 2500 * time.Millisecond, ""}.start()
		o.Apply(o.server("v1", works)).Succeeds()
		testbed.Eventually(t, func() error {
			if v := o.status(); v.State != readiness.Ready {
				return errors.New(v.Reason)
			}
			return nil
		})
		run := o.Apply(o.server("v2", fails))
		run.Fails("phase: Failed")
		o.Omits(run.Transcript(), "Server/db ready")
		o.Apply(o.server("v3", works)).Sees("Server/db ready").Succeeds()
	})
	t.Run("a status that never answers is unverified", func(t *testing.T) {
		o := operator{Scene: scene.New(t), group: group}
		run := o.Apply(o.server("v1", works))
		o.SetStatus(o.server("v1", works), "{phase: Ready}")
		run.Succeeds()
		labelled := strings.Replace(o.server("v1", works), "metadata: {", "metadata: {labels: {a: b}, ", 1)
		o.Omits(o.Apply(labelled).Succeeds().Transcript(), "progressing", "unverified")
		o.Omits(o.Apply(o.server("v2", works)).Succeeds("unverified", "older than its spec").Transcript(), "Server/db ready")
	})
	t.Run("an owned workload holds, fails and mends it", func(t *testing.T) {
		o := operator{scene.New(t), group, 500 * time.Millisecond, "anything"}.start()
		run := o.Apply(o.server("v1", hangs)).Sees("Server/db progressing", "its Deployment anything")
		o.SetStatus(o.PodOf("anything"), serving())
		run.Succeeds()

		report := o.Apply(o.server("v2", fails)).Fails("Server", fmt.Sprintf(crashes, "anything"))
		if containers := report.Evidence[0].Containers; len(containers) != 1 || !strings.HasPrefix(containers[0].Pod, "anything-") {
			t.Errorf("the evidence is %+v", containers)
		}
		o.WaitFor(deploy.WaitOptions{}, "servers."+group+"/db").Fails(fmt.Sprintf(crashes, "anything"))
		status := o.status()
		o.Says(string(status.State)+strings.Join(status.Report(), "\n"), "failed", fmt.Sprintf(crashes, "anything"), "pod anything-")

		o.Apply(o.server("v3", works)).Sees("Server/db ready").Succeeds()
	})

	t.Run("one warning for many", func(t *testing.T) {
		s := scene.New(t)
		servers := lo.Times(30, func(i int) string { return manifest(group+"/v1", "Server", fmt.Sprint("s", i), "spec: {size: 1}") })
		for range 2 {
			if warnings := s.Apply(servers...).Succeeds("30 objects of the kind Server are unverified", "27 more").Result.Warnings; len(warnings) != 1 {
				t.Errorf("the warnings are %q", warnings)
			}
		}
	})
	t.Run("its time starts when the operator is up", func(t *testing.T) {
		o := operator{Scene: scene.New(t), group: group}
		// The clock's time-out ends after the object's own grace would have.
		run := o.Apply(deployment("operator", hangs), o.server("v1", works), deployment("clock", hangs, "planrun.dev/timeout: 7s", "planrun.dev/fail-mode: ignore"))
		run.Sees("Server/db progressing", "its operator").Sees("Deployment/clock failed")
		o.SetStatus(o.server("v1", works), "{phase: Failed}")
		run.Fails("db failed")
	})

	// Each user may read pods, and what else is named.
	for name, rule := range map[string]string{
		"list and watch": "resources: [deployments, replicasets], verbs: [get, list, watch]",
		"get":            "resources: [deployments], verbs: [get]}, {apiGroups: [apps], resources: [replicasets], verbs: [list, watch]",
		"nothing":        "resources: [replicasets], verbs: [list, watch]",
	} {
		t.Run("with the right to "+name, func(t *testing.T) {
			o := operator{scene.New(t), group, 0, map[bool]string{true: "server-db", false: "anything"}[name == "nothing"]}.start()
			o.Create(o.server("v1", fails))
			o.PodOf(o.workload)
			o.SetStatus(o.server("v1", fails), "{conditions: [{type: Ready, status: 'False'}]}")
			var rules []rbacv1.PolicyRule
			err := yaml.Unmarshal([]byte("[{apiGroups: [''], resources: [pods], verbs: [list, watch]}, {apiGroups: [apps], "+rule+
				"}, {apiGroups: ["+group+"], resources: [servers], verbs: [get, list, watch]}]"), &rules)
			o.Must(err)
			o.Deployer, err = deploy.New(o.Cluster.User(t, o.Release.Namespace, rules...).Config(), deploy.Config{})
			o.Must(err)
			o.Wait(deploy.WaitOptions{}, o.server("v1", fails)).Fails(o.workload, `container "main" exited 1`)
		})
	}

	t.Run("in a crowded namespace", func(t *testing.T) {
		o := operator{scene.New(t), group, 0, "server-db"}.start()
		for i := range 60 {
			o.Create(workload("Deployment", fmt.Sprint("a", i), template(fmt.Sprint("a", i), works, ""), "replicas: 0"))
		}
		o.Create(o.server("v1", fails))
		o.PodOf(o.workload)
		p := proxy.Start(t, o.Cluster, proxy.Options{})
		var err error
		o.Deployer, err = deploy.New(p.Config(), deploy.Config{})
		o.Must(err)
		o.Wait(deploy.WaitOptions{}, o.server("v1", fails)).Fails(fmt.Sprintf(crashes, "server-db"))
		for _, r := range p.Requests().Where(proxy.Match{Verb: "list", Resource: "deployments"}) {
			if limit := r.Query.Get("limit"); r.Query.Has("continue") || !r.Query.Has("fieldSelector") && limit != "1" && limit != "50" {
				t.Errorf("more than one page of the neighbours was read: %v", r.Query)
			}
		}

		// Neither its name nor a label leads to this one, which is owned through another custom object.
		named := func(name string) string { return strings.Replace(o.server("v1", works), "name: db", "name: "+name, 1) }
		ownedBy := func(owner, manifest string) string {
			uid := o.Cluster.Kubectl(t, "-n", o.Release.Namespace, "get", "servers."+group, owner, "-o", "jsonpath={.metadata.uid}")
			return strings.Replace(manifest, "metadata: {", fmt.Sprintf("metadata: {ownerReferences: [{apiVersion: %s/v1, kind: Server, name: %s, uid: %s}], ", group, owner, uid), 1)
		}
		o.ApplyWith(deploy.Options{Shape: plan.Shape{SkipWait: o.Selectors("Server")}}, o.Load(named("top"))).Succeeds()
		o.SetStatus(named("top"), "{phase: Creating}")
		o.Create(ownedBy("top", named("middle")))
		o.Create(ownedBy("middle", deployment("zz", fails)))
		testbed.Eventually(t, func() error {
			if status := o.status(); !strings.Contains(status.Reason, fmt.Sprintf(crashes, "zz")) {
				return errors.New(status.Reason)
			}
			return nil
		})
	})
}

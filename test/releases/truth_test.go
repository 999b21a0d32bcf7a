package releases_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/test/proxy"
	"github.com/planrun/planrun/test/testbed"
)

// performed lists the operations of a run that did something: those of its plan,
// of its failure plan, and of the rollback that followed.
func performed(result *deploy.Result) (ops []operation.Operation) {
	for ; result != nil; result = result.Rollback {
		for p, steps := range map[*plan.Plan]*plan.Result{result.Plan: result.Result, result.FailurePlan: result.FailureResult} {
			for i := 0; p != nil && i < len(p.Operations); i++ {
				if op := p.Operations[i]; steps.Steps[i].Outcome != plan.Skipped && !steps.Steps[i].Unneeded {
					if op.Kind == operation.RecordRelease {
						op.Revision = p.Release.Revision
					}
					ops = append(ops, op)
				}
			}
		}
	}
	return ops
}

// accountsFor reports whether a mutating request is what the operation says that it does.
func accountsFor(op operation.Operation, r proxy.Request) bool {
	record := r.Resource == "secrets" && r.Name == fmt.Sprintf("sh.helm.release.v1.%s.v%d", op.Target.Release, op.Revision)
	object := r.Name == op.Resource.Name && r.Resource == strings.ToLower(op.Resource.Kind)+"s"
	apply := r.Verb == "patch" && r.Query.Has("force")
	switch op.Kind {
	case operation.RecordRelease:
		return record
	case operation.MarkRecord:
		return record && r.Verb == "update"
	case operation.DeleteRecord:
		return record && r.Verb == "delete"
	case operation.Create:
		return object && (apply || r.Verb == "create") && r.Upstream != 200
	case operation.Update:
		return object && apply && r.Upstream != 201
	case operation.TakeOver:
		return object && r.Verb == "patch" && !apply
	case operation.Delete:
		return object && r.Verb == "delete"
	case operation.Unblock:
		return r.Resource == "pods" && r.Verb == "delete" && strings.HasPrefix(r.Name, op.Resource.Name+"-")
	}
	return false
}

func TestEveryWriteIsAnOperation(t *testing.T) {
	t.Parallel()
	c := testbed.Shared(t)
	s := siteAs(t, c, deploy.Release{Name: "app", Namespace: c.Namespace(t) + "-new"})
	s.removeAtEnd("Namespace/" + s.release.Namespace)
	seen := map[string]bool{}
	check := func(step string, result *deploy.Result) {
		t.Helper()
		ops := performed(result)
		for _, r := range s.proxy.Requests().Where(proxy.Match{Verb: proxy.Write}) {
			i := slices.IndexFunc(ops, func(op operation.Operation) bool { return accountsFor(op, r) })
			if i >= 0 {
				seen[string(ops[i].Kind)+" "+string(ops[i].If)] = true
			} else if r.Resource != "leases" {
				t.Errorf("%s: no operation for %s", step, r)
			}
		}
		s.proxy.ResetRequests()
	}
	app := func(v string, more ...string) []string {
		return append(more, configMap("a", v), job("migrate", "", preHook), job("alert", "", "planrun.dev/hook: failure"),
			object("v1", "ConfigMap", "frozen", "immutable: true\ndata: {v: "+v+"}", "planrun.dev/recreate: if-immutable"))
	}
	opts := deploy.Options{Shape: plan.Shape{CreateNamespace: true, Adopt: true, HistoryLimit: 2}, RollbackOnFailure: true}

	check("install", s.applyWith(opts, app("one", configMap("old", "x"))...))
	client, _ := s.client("ConfigMap/theirs")
	_, err := client.Apply(t.Context(), "theirs", s.load(configMap("theirs", "x"))[0].Object, metav1.ApplyOptions{FieldManager: "kubectl"})
	s.must(err)
	check("upgrade", s.applyWith(opts, app("two", configMap("theirs", "y"))...))
	failed, _ := s.fails(opts, app("three", rejected("ConfigMap/a"))...)
	check("failure and undo", failed)
	check("upgrade", s.applyWith(opts, app("four")...))
	check("rollback", s.rollback(0))
	check("uninstall", s.uninstall(deploy.Options{}))
	for _, want := range []string{"create missing", "take-over ", "delete immutable", "create immutable", "mark-record ", "delete-record "} {
		if !seen[want] {
			t.Errorf("no request of a %q was checked", want)
		}
	}
}

func TestEachOperationIsLogged(t *testing.T) {
	s := newSite(t)
	core, logs := observer.New(zap.DebugLevel)
	s.configure(deploy.Config{Logger: zap.New(core)})
	s.proxy.Inject(proxy.Rule{Match: proxy.Match{Verb: "patch", Name: "a"}, Fault: proxy.Unavailable, Times: 1})
	s.apply(configMap("a", "1"))

	id := "create/core/ConfigMap/" + s.release.Namespace + "/a"
	about := logs.FilterField(zap.String("release", "app")).FilterField(zap.String("resource", "ConfigMap "+s.release.Namespace+"/a"))
	var got []string
	for _, entry := range about.FilterField(zap.String("operation", id)).All() {
		got = append(got, entry.Message)
	}
	if want := []string{"operation started", "operation retried", "operation ended"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if about.FilterMessage("decided").Len() != 1 || logs.FilterMessage("lock taken").Len() != 1 || logs.FilterMessage("lock released").Len() != 1 {
		t.Errorf("the decision or the lock is missing from %v", logs.All())
	}
}

package render_test

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/render"
	"github.com/planrun/planrun/resource"
)

var update = flag.Bool("update", false, "rewrite the golden files and the pictures in docs/images")

// secretValue is in every manifest of a hand-made plan.
const secretValue = "hunter2-never-shown"

func graphFormats() []render.Format {
	return []render.Format{render.Text, render.JSON, render.DOT, render.Mermaid, render.Markdown, render.SVG, render.PNG, render.HTML}
}

func golden(t *testing.T, path, got string) {
	t.Helper()
	if *update {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("%s is out of date; if the change is meant, run `go test ./render -update` (-file +now):\n%s", path, diff)
	}
}

func output(t testing.TB, write func(io.Writer) error) string {
	t.Helper()
	var b bytes.Buffer
	if err := write(&b); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func graph(t testing.TB, p *plan.Plan, opts render.GraphOptions) string {
	t.Helper()
	return output(t, func(w io.Writer) error { return render.Graph(w, p, opts) })
}

// sketch builds a plan by hand.
type sketch struct{ *plan.Plan }

func newSketch() sketch {
	return sketch{&plan.Plan{Action: resource.Upgrade, Release: release.Key{Namespace: "shop", Name: "shop", Revision: 2}}}
}

func id(kind, namespace, name string) resource.ID {
	return resource.ID{Kind: kind, Namespace: namespace, Name: name}
}

func (s sketch) add(op operation.Operation, after ...string) string {
	op.ID = op.String()
	if op.Hook != "" {
		op.ID += " at " + string(op.Hook)
	}
	if op.Resource.Kind != "" {
		op.Manifest = &resource.Resource{
			ID: op.Resource, Source: resource.Source{File: op.Resource.Name + ".yaml", Line: 3},
			Object: &unstructured.Unstructured{Object: map[string]any{"stringData": map[string]any{"password": secretValue}}},
		}
	}
	s.Operations = append(s.Operations, op)
	for _, from := range after {
		s.edge(from, op.ID, plan.Structural, "the order of the run")
	}
	return op.ID
}

func (s sketch) edge(from, to string, origin plan.Origin, reason string) {
	e := plan.Edge{From: from, To: to, Origin: origin, Reason: reason}
	if origin != plan.Structural {
		e.Source = resource.Source{File: "edges.yaml", Line: 7}
	}
	s.Edges = append(s.Edges, e)
}

// write adds a write and its wait.
func (s sketch) write(op operation.Operation, change plan.Change, after ...string) (write, ready string) {
	write = s.add(op, after...)
	if op.Kind == operation.Delete {
		op.Kind = operation.TrackAbsence
	} else {
		op.Kind = operation.TrackReadiness
	}
	if change.Effect != "" {
		change.Resource, change.Source = op.Resource, resource.Source{File: op.Resource.Name + ".yaml", Line: 3}
		s.Changes = append(s.Changes, change)
	}
	return write, s.add(op, write)
}

func (s sketch) create(of resource.ID, after ...string) (write, ready string) {
	return s.write(operation.Operation{Kind: operation.Create, Resource: of}, plan.Change{Effect: plan.Created}, after...)
}

func (s sketch) barrier(title string, after ...string) string {
	return s.add(operation.Operation{Kind: operation.Barrier, Title: title}, after...)
}

// upgrade has every effect, a hook that runs twice, a wave and two namespaces.
func upgrade() *plan.Plan {
	s := newSketch()
	op := func(kind operation.Kind, k, name string) operation.Operation {
		return operation.Operation{Kind: kind, Resource: id(k, "shop", name), Phase: operation.PhaseMain}
	}
	hook := func(phase operation.Phase, event resource.Event, change plan.Change, after string) string {
		job := operation.Operation{Kind: operation.Create, Resource: id("Job", "shop", "migrate"), Phase: phase, Hook: event}
		_, done := s.write(job, change, after)
		job.Kind, job.Cause = operation.Delete, operation.CauseCleanup
		return s.add(job, done)
	}
	begin := s.add(operation.Operation{Kind: operation.RecordRelease, Title: "record revision 2 as pending", Phase: operation.PhaseBegin})
	pre := s.barrier("pre done", hook(operation.PhasePre, resource.PreUpgrade, plan.Change{Effect: plan.HookRun, Reason: "pre-upgrade, post-upgrade"}, begin))

	config, configReady := s.write(op(operation.Update, "ConfigMap", "settings"), plan.Change{Effect: plan.Updated, Diff: []plan.FieldDiff{
		{Path: `data["app.ini"]`, Before: "a\nb\nc\nd\ne\nworkers=2\nf\n", After: "a\nb\nc\nd\ne\nworkers=8\nf\ng\n"},
		{Path: "data.old", Before: "gone"}, {Path: "data.list", After: "- one\n- two"},
	}}, pre)
	secret, secretReady := s.write(op(operation.Update, "Secret", "keys"), plan.Change{Effect: plan.Repaired, Diff: []plan.FieldDiff{
		{Path: "data.password", Before: "(hidden)", After: "(hidden)", Hidden: true},
	}}, pre)
	_, database := s.write(operation.Operation{Kind: operation.Update, Resource: id("StatefulSet", "data", "postgres")},
		plan.Change{Effect: plan.Adopted, Reason: "from release legacy"}, pre)
	api, apiReady := s.write(op(operation.Update, "Deployment", "api"), plan.Change{Effect: plan.Updated, Diff: []plan.FieldDiff{
		{Path: "spec.template.spec.containers[name=api].image", Before: "api:1", After: "api:2"},
	}}, pre)
	s.edge(config, api, plan.Inferred, "mounts the ConfigMap")
	s.edge(secret, api, plan.Inferred, "reads the Secret")
	s.edge(database, api, plan.Declared, "planrun.dev/after")
	remove := op(operation.Delete, "Service", "api")
	remove.Cause = operation.CauseRecreate
	_, gone := s.write(remove, plan.Change{}, pre)
	_, service := s.write(op(operation.Create, "Service", "api"), plan.Change{Effect: plan.Recreated, Reason: "spec.clusterIP is immutable"}, gone)

	wave := s.barrier("wave 1", configReady, secretReady, apiReady, service)
	web, webReady := s.write(op(operation.Create, "Deployment", "web"), plan.Change{Effect: plan.Created}, wave)
	s.edge(config, web, plan.Inferred, "mounts the ConfigMap too")
	_, widget := s.write(op(operation.Create, "Widget", "banner"), plan.Change{Effect: plan.Created, Unchecked: true}, wave)

	post := hook(operation.PhasePost, resource.PostUpgrade, plan.Change{}, s.barrier("main done", webReady, widget))
	_, pruned := s.write(operation.Operation{Kind: operation.Delete, Resource: id("CronJob", "shop", "report"), Phase: operation.PhasePrune, Cause: operation.CausePrune},
		plan.Change{Effect: plan.Deleted}, post)
	s.add(operation.Operation{Kind: operation.RecordRelease, Title: "record revision 2 as deployed", Phase: operation.PhaseEnd}, pruned)
	s.Changes = append(s.Changes,
		plan.Change{Resource: id("PersistentVolumeClaim", "shop", "uploads"), Effect: plan.Kept, Reason: "a claim needs --allow-delete"},
		plan.Change{Resource: id("ServiceAccount", "shop", "api"), Effect: plan.Unchanged})
	s.Warnings = []string{"Widget shop/banner has no readiness rule"}
	return s.Plan
}

const apiWait = "track-readiness Deployment shop/api"

func failurePlan() *plan.Plan {
	s := newSketch()
	_, done := s.write(operation.Operation{Kind: operation.Create, Resource: id("Job", "shop", "alert"), Hook: resource.OnFailure}, plan.Change{})
	s.add(operation.Operation{Kind: operation.RecordRelease, Title: "record revision 2 as failed", Phase: operation.PhaseEnd}, done)
	return s.Plan
}

// timed runs a plan, whose operations are in order, on paper: a workload takes seconds, the rest 40 ms.
func timed(p *plan.Plan, start time.Time, failed ...string) *plan.Result {
	r := p.Simulate(failed...)
	r.Started, r.Ended = start, start
	ended, before := map[string]time.Time{}, map[string][]string{}
	for _, e := range p.Edges {
		before[e.To] = append(before[e.To], e.From)
	}
	waits := map[string]time.Duration{"Job": 3 * time.Second, "StatefulSet": 6 * time.Second, "Deployment": 14 * time.Second}
	for i, op := range p.Operations {
		step := &r.Steps[i]
		if step.Outcome == plan.Skipped {
			continue
		}
		step.Started = start
		for _, from := range before[op.ID] {
			if ended[from].After(step.Started) {
				step.Started = ended[from]
			}
		}
		step.Queued, step.Ended = step.Started, step.Started.Add(40*time.Millisecond)
		if op.Kind == operation.TrackReadiness {
			step.Ended = step.Ended.Add(waits[op.Resource.Kind])
		}
		if ended[op.ID] = step.Ended; step.Ended.After(r.Ended) {
			r.Ended = step.Ended
		}
	}
	return r
}

// failedRun is a report in which one operation fails and logs a line.
func failedRun(p *plan.Plan, failed, line string) plan.Report {
	r := plan.Report{Plan: p, Result: timed(p, time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), failed), FailurePlan: failurePlan()}
	r.FailureResult = timed(r.FailurePlan, r.Result.Ended)
	for i := range r.Result.Steps {
		if step := &r.Result.Steps[i]; step.Outcome == plan.Failed {
			step.Error = `container "api" exited 1, three times in 14s`
			step.Evidence = &plan.Evidence{
				Resource: p.Operations[i].Resource, Reason: step.Error, Events: []string{"BackOff: restarting the container"},
				Containers: []plan.ContainerEvidence{{Pod: "api-7d9c", Container: "api", ExitCode: new(int32(1)), Restarts: 3, Log: []string{line}}},
			}
		}
	}
	return r
}

// crashedShop is the report of a real run, on a real kubelet: examples/shop/v2-broken
// with a failure hook, over v1, with --rollback-on-failure.
func crashedShop(t *testing.T) (r plan.Report) {
	t.Helper()
	data, err := os.ReadFile("testdata/crashed-shop.json")
	check(t, err)
	decode(t, string(data), &r)
	return r
}

// awkwardNames would each break out of some format if they were not escaped.
func awkwardNames() []string {
	return []string{
		`"]; x -> y ["`, `</script><script>window.ran=1</script>`, `<img src=x onerror="window.ran=1">`, `back\`, `\N &amp; ]]> <!--`,
		"two\nlines\r", "\x1b[2Jclear\u009b\u202e\x7f", "``` `` ` @team | **b**", `%%{init:{}}%% $$x$$ fa:fa-ban`, "\xff\ufffe 名前", "end",
	}
}

// awkward puts each awkward name in every place that a user's text can reach.
func awkward() *plan.Plan {
	s := newSketch()
	all := strings.Join(awkwardNames(), " ")
	s.Release.Name = all
	last := ""
	for i, name := range awkwardNames() {
		write, ready := s.write(
			operation.Operation{Kind: operation.Update, Resource: id(fmt.Sprint("Kind", i, name), awkwardNames()[i/6], name)},
			plan.Change{Effect: plan.Updated, Reason: name, Diff: []plan.FieldDiff{{Path: name, Before: name, After: "```\n" + name + "\n```"}}})
		if last != "" {
			s.edge(last, write, plan.Declared, name)
		}
		last, s.Warnings = ready, append(s.Warnings, name)
	}
	s.add(operation.Operation{Kind: operation.Kind(all), Title: all, Phase: operation.Phase(all)}, last)
	return s.Plan
}

package render_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/render"
	"github.com/planrun/planrun/resource"
)

// member is the upgrade of one small release of a stack.
func member(cluster, name string) *plan.Plan {
	s := newSketch()
	s.Cluster, s.Release = cluster, release.Key{Namespace: "apps", Name: name, Revision: 2}
	begin := s.add(operation.Operation{Kind: operation.RecordRelease, Title: "begin", Phase: operation.PhaseBegin})
	secret, _ := s.create(id("Secret", "apps", name), begin)
	write, ready := s.write(operation.Operation{Kind: operation.Update, Resource: id("Deployment", "apps", name)},
		plan.Change{Effect: plan.Updated, Diff: []plan.FieldDiff{{Path: "spec.image", Before: name + ":1", After: name + ":2"}}}, begin)
	s.edge(secret, write, plan.Inferred, "reads the Secret")
	s.add(operation.Operation{Kind: operation.RecordRelease, Title: "end", Phase: operation.PhaseEnd}, ready)
	return s.Plan
}

func in(cluster, name, id string) string {
	return plan.Qualify(operation.Target{Cluster: cluster, Namespace: "apps", Release: name}, id)
}

// stack has db and api on staging and then on prod. On staging, docs also reads db's Secret.
func stack() *plan.Plan {
	plans := []*plan.Plan{member("staging", "db"), member("staging", "api"), member("staging", "docs"), member("prod", "db"), member("prod", "api")}
	plans[4].FailureHooks = []resource.Resource{{ID: id("Job", "apps", "page-someone")}}
	needs := func(from, to string) plan.Edge {
		return plan.Edge{From: from, To: to, Origin: plan.Declared, Reason: "needs it"}
	}
	return lo.Must(plan.Join(plans, []plan.Edge{
		needs(in("staging", "db", "end"), in("staging", "api", "begin")),
		needs(in("staging", "api", "end"), in("prod", "db", "begin")),
		needs(in("prod", "db", "end"), in("prod", "api", "begin")),
		{From: in("staging", "db", "create Secret apps/db"), To: in("staging", "docs", "update Deployment apps/docs"), Origin: plan.Inferred, Reason: "reads the Secret"},
	}))
}

func stackWait() string { return in("staging", "api", "track-readiness Deployment apps/api") }

func failedStack() plan.Report {
	r := failedRun(stack(), stackWait(), "connection refused")
	r.FailurePlan.Cluster, r.FailurePlan.Release = "staging", release.Key{Namespace: "apps", Name: "api"}
	return r
}

func TestStackGolden(t *testing.T) {
	all := outputs(failedStack(), stackWait())
	for _, name := range []string{"graph.text", "graph.mermaid", "whatif.text", "changes.text", "changes.markdown", "path.text"} {
		golden(t, "testdata/stack-"+name, output(t, all[name]))
	}
	for name, write := range all {
		if got := output(t, write); !strings.HasSuffix(name, ".png") && !strings.Contains(got, "staging") {
			t.Errorf("%s names no cluster", name)
		}
	}
	svg := output(t, all["graph.svg"])
	for _, want := range []string{"cluster prod", "critical path", "Upgrade docs in apps on staging", "Secret · of staging/db", "page-someone"} {
		if !strings.Contains(svg, want) {
			t.Errorf("the picture lacks %q", want)
		}
	}
}

func TestFocusInAStack(t *testing.T) {
	got := graph(t, stack(), render.GraphOptions{Focus: []resource.Selector{{Kind: "Deployment", Name: "docs"}}})
	if !strings.Contains(got, "after Secret apps/db of release staging/db") || strings.Contains(got, "cluster prod") {
		t.Error(got)
	}
}

func TestOverviewFoldsTheStacksRecordAndNotesARollback(t *testing.T) {
	r := failedStack()
	record := operation.Operation{ID: "list", Kind: operation.MarkRecord, Title: "list the releases"}
	r.Plan.Operations = append([]operation.Operation{record}, r.Plan.Operations...)
	r.Plan.Edges = append(r.Plan.Edges, plan.Edge{From: "list", To: in("staging", "db", "begin")}, plan.Edge{From: "list", To: in("staging", "docs", "begin")})
	if got := graph(t, r.Plan, render.GraphOptions{}); got != graph(t, stack(), render.GraphOptions{}) {
		t.Error(got)
	}
	if got := graph(t, r.Plan, render.GraphOptions{Result: r.Plan.Simulate("list")}); !strings.Contains(got, "list the releases  [mark-record, failed]") {
		t.Error(got)
	}
	r.Result = timed(r.Plan, r.Result.Started, stackWait())
	back := lo.Must(plan.Join([]*plan.Plan{member("staging", "api"), member("staging", "db")}, nil))
	r.Rollback = &plan.Report{Plan: back, Result: timed(back, r.FailureResult.Ended)}
	if n := strings.Count(reportHTML(t, r), "· rollback succeeded</text>"); n != 2 {
		t.Errorf("%d cards note the rollback", n)
	}
}

func largeStack(releases int) *plan.Plan {
	var plans []*plan.Plan
	var between []plan.Edge
	for i := range releases {
		if plans = append(plans, member("", fmt.Sprint("r", i))); i%3 > 0 {
			between = append(between, plan.Edge{From: in("", fmt.Sprint("r", i-1), "end"), To: in("", fmt.Sprint("r", i), "begin"), Origin: plan.Declared})
		}
	}
	return lo.Must(plan.Join(plans, between))
}

func TestLargeStackFitsEachFormat(t *testing.T) {
	p := largeStack(400)
	p.Changes[len(p.Changes)-1].Effect = plan.Deleted
	if got := changes(t, p, render.ChangesOptions{Format: render.Markdown}); len(got) > 60000 || !strings.Contains(got, "DELETE (1)\n\n- **`Deployment apps/r399`") {
		t.Errorf("a comment of %d bytes, or one without the deletion", len(got))
	}
	if got := graph(t, p, render.GraphOptions{Format: render.Mermaid}); len(got) > 50000 || !strings.Contains(got, "release r399") {
		t.Errorf("a flowchart of %d bytes, or one without a release", len(got))
	}
	if got := graph(t, p, render.GraphOptions{Format: render.SVG}); strings.Contains(got, "Deployment") || !strings.Contains(got, ">r399<") {
		t.Error("the picture should show each release, and no object")
	}
}

func BenchmarkStackReport(b *testing.B) {
	for _, n := range []int{24, 240} {
		p := largeStack(n)
		r := plan.Report{Plan: p, Result: timed(p, time.Unix(0, 0))}
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				check(b, render.Report(io.Discard, r, render.HTML))
			}
		})
	}
}

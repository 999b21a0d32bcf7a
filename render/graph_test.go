package render_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"image/color"
	"image/png"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render"
	"github.com/planrun/planrun/resource"
)

// outputs gives every way to write a report or its plan, by the name of its golden file.
func outputs(r plan.Report, failed string) map[string]func(io.Writer) error {
	all := map[string]func(io.Writer) error{}
	whatIf := plan.Report{Plan: r.Plan, Result: r.Plan.Simulate(failed), FailurePlan: r.FailurePlan}
	for _, f := range graphFormats() {
		all["graph."+string(f)] = func(w io.Writer) error { return render.Graph(w, r.Plan, render.GraphOptions{Format: f}) }
		all["operations."+string(f)] = func(w io.Writer) error {
			return render.Graph(w, r.Plan, render.GraphOptions{Format: f, Operations: true, Result: r.Result})
		}
		all["whatif."+string(f)] = func(w io.Writer) error { return render.WhatIf(w, whatIf, render.GraphOptions{Format: f}) }
	}
	for _, f := range []render.Format{render.Text, render.JSON, render.Markdown} {
		all["changes."+string(f)] = func(w io.Writer) error { return render.Changes(w, r.Plan, render.ChangesOptions{Format: f}) }
	}
	for _, f := range []render.Format{render.JSON, render.HTML} {
		all["report."+string(f)] = func(w io.Writer) error { return render.Report(w, r, f) }
	}
	all["path.text"] = func(w io.Writer) error {
		_, err := fmt.Fprintln(w, render.CriticalPath(r.Plan, r.Result))
		return err
	}
	return all
}

func TestGolden(t *testing.T) {
	all := outputs(failedRun(upgrade(), apiWait, "connection refused"), apiWait)
	for _, name := range []string{
		"graph.text", "graph.dot", "graph.mermaid", "graph.svg", "operations.text",
		"whatif.text", "changes.text", "changes.markdown", "path.text",
	} {
		golden(t, "testdata/"+name, output(t, all[name]))
	}
}

func TestSameBytesAndNoManifest(t *testing.T) {
	first, second := outputs(failedRun(upgrade(), apiWait, "x"), apiWait), outputs(failedRun(upgrade(), apiWait, "x"), apiWait)
	for name, write := range first {
		got := output(t, write)
		if got != output(t, second[name]) {
			t.Errorf("%s differs between two runs", name)
		}
		if strings.Contains(got, secretValue) {
			t.Errorf("%s shows a manifest", name)
		}
	}
}

type brokenWriter struct{}

func (brokenWriter) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

func TestEmptyPlanAndBrokenWriter(t *testing.T) {
	for name, write := range outputs(plan.Report{Plan: &plan.Plan{}}, "") {
		if output(t, write) == "" {
			t.Errorf("%s of an empty plan is empty", name)
		}
		if err := write(brokenWriter{}); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("%s to a closed pipe: %v", name, err)
		}
	}
}

func TestInvalidRequestsWriteNothing(t *testing.T) {
	cyclic, dangling := upgrade(), upgrade()
	cyclic.Edges = append(cyclic.Edges, plan.Edge{From: apiWait, To: cyclic.Operations[0].ID})
	dangling.Edges = append(dangling.Edges, plan.Edge{From: apiWait, To: "nowhere"})
	nothing := []resource.Selector{{Kind: "Deployment", Name: "api"}, {Kind: "Deployment", Name: "typo"}}
	var b bytes.Buffer
	for want, err := range map[string]error{
		`"gif"`:   render.Graph(&b, upgrade(), render.GraphOptions{Format: "gif"}),
		`"svg"`:   render.Changes(&b, upgrade(), render.ChangesOptions{Format: render.SVG}),
		`"text"`:  render.Report(&b, plan.Report{Plan: upgrade()}, render.Text),
		"no plan": render.Graph(&b, nil, render.GraphOptions{}),
		"result":  render.WhatIf(&b, plan.Report{Plan: upgrade()}, render.GraphOptions{}),
		"cycle":   render.Graph(&b, cyclic, render.GraphOptions{Format: render.SVG}),
		"nowhere": render.Graph(&b, dangling, render.GraphOptions{Format: render.DOT}),
		"typo":    render.Graph(&b, upgrade(), render.GraphOptions{Focus: nothing}),
		"/typo":   render.Graph(&b, upgrade(), render.GraphOptions{Focus: nothing, Format: render.JSON}),
	} {
		if !errors.Is(err, resource.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("want an invalid-input error with %s, got %v", want, err)
		}
	}
	if b.Len() > 0 {
		t.Errorf("wrote %q", b.String())
	}
}

func TestFocus(t *testing.T) {
	for _, format := range []render.Format{render.Text, render.JSON, render.SVG} {
		got := graph(t, upgrade(), render.GraphOptions{Format: format, Focus: []resource.Selector{{Kind: "secret", Name: "keys"}}})
		for name, want := range map[string]bool{"migrate": true, "keys": true, "web": true, "postgres": false, "settings": false, "uploads": false} {
			if strings.Contains(got, name) != want {
				t.Errorf("%s: shows %s: %v, want %v", format, name, !want, want)
			}
		}
	}
}

func TestWhatIfJSON(t *testing.T) {
	type step struct{ ID, Kind, BlockedBy string }
	var got struct {
		Operations, Failed, Skipped []step
		Edges                       []plan.Edge
	}
	decode(t, output(t, outputs(failedRun(upgrade(), apiWait, ""), apiWait)["whatif.json"]), &got)
	if len(got.Operations) != 3 || got.Operations[2].Kind != "record-release" || len(got.Edges) != 2 {
		t.Errorf("the top level is not the failure plan: %+v", got)
	}
	if !slices.Equal(got.Failed, []step{{ID: apiWait, Kind: "track-readiness"}}) {
		t.Errorf("failed = %v", got.Failed)
	}
	if !slices.Contains(got.Skipped, step{"create Deployment shop/web", "create", apiWait}) || len(got.Skipped) != 12 {
		t.Errorf("skipped = %v", got.Skipped)
	}
}

func TestReportJSON(t *testing.T) {
	var got struct {
		Outcome               string
		Seconds               float64
		Plan, FailurePlan     struct{ Operations []operation.Operation }
		Result, FailureResult plan.Result
		CriticalPath          []plan.Step
	}
	r := failedRun(upgrade(), apiWait, "connection refused")
	decode(t, output(t, outputs(r, "")["report.json"]), &got)
	last := got.CriticalPath[len(got.CriticalPath)-1]
	if got.Outcome != "failed" || got.Seconds != 23.36 || last.Operation != apiWait || last.Evidence.Containers[0].Log[0] != "connection refused" {
		t.Errorf("%s after %vs, ending in %+v", got.Outcome, got.Seconds, last)
	}
	if len(got.Plan.Operations) != len(got.Result.Steps) || len(got.FailurePlan.Operations) != 3 || len(got.FailureResult.Steps) != 3 {
		t.Errorf("plans and results do not pair up: %+v", got)
	}
}

func TestReportJSONHasTheRollback(t *testing.T) {
	var got struct {
		Outcome  string
		Rollback struct {
			Outcome      string
			Plan         struct{ Action resource.Action }
			CriticalPath []plan.Step
		}
	}
	decode(t, output(t, outputs(crashedShop(t), "")["report.json"]), &got)
	if back := got.Rollback; got.Outcome != "failed" || back.Outcome != "succeeded" || back.Plan.Action != resource.Rollback || len(back.CriticalPath) == 0 {
		t.Errorf("%+v", got)
	}
}

func TestReportOfATimedOutRun(t *testing.T) {
	r := failedRun(upgrade(), apiWait, "")
	for i := range r.Result.Steps {
		if step := &r.Result.Steps[i]; step.Outcome == plan.Failed {
			step.Outcome, step.Error, step.Evidence = plan.Cancelled, "timed out after 5m", nil
		}
	}
	page := output(t, outputs(r, "")["report.html"])
	if !strings.Contains(page, "cancelled after 23.4s") || !strings.Contains(page, "<pre>timed out after 5m") {
		t.Error("the page does not say why the run ended")
	}
}

func decode[T any](t *testing.T, text string, into *T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), into); err != nil {
		t.Fatal(err)
	}
}

func TestFailedRecordIsDrawn(t *testing.T) {
	const record = "record revision 2 as deployed"
	p := upgrade()
	if strings.Contains(graph(t, p, render.GraphOptions{}), record) {
		t.Error("the view by resource shows a record")
	}
	if got := graph(t, p, render.GraphOptions{Result: p.Simulate(record)}); !strings.Contains(got, record+"  [record-release, failed]") {
		t.Errorf("the failure is not shown:\n%s", got)
	}
}

func TestPNGShowsOutcomes(t *testing.T) {
	p := upgrade()
	red := func(r *plan.Result) (n int) {
		img, err := png.Decode(strings.NewReader(graph(t, p, render.GraphOptions{Format: render.PNG, Result: r})))
		if err != nil {
			t.Fatal(err)
		}
		for y := range img.Bounds().Dy() {
			for x := range img.Bounds().Dx() {
				if img.At(x, y) == (color.RGBA{R: 0xff, G: 0xeb, B: 0xe9, A: 0xff}) {
					n++
				}
			}
		}
		return n
	}
	if good, bad := red(p.Simulate()), red(p.Simulate(apiWait)); good > 100 || bad < 10000 {
		t.Errorf("red pixels: %d without a failure, %d with one", good, bad)
	}
}

func TestCriticalPathOfALongRun(t *testing.T) {
	p := large("chain", 200)
	got := render.CriticalPath(p, timed(p, time.Unix(0, 0)))
	if strings.Count(got, "Deployment") > 4 || !strings.HasSuffix(got, "shorter steps)") {
		t.Error(got)
	}
	if got := render.CriticalPath(p, p.Simulate()); got != "" {
		t.Errorf("nothing ran, yet: %s", got)
	}
}

// bookkeeping is an upgrade that creates its Namespace, takes an object over, may recreate it, and trims the history.
func bookkeeping() *plan.Plan {
	s := newSketch()
	last := s.add(operation.Operation{Kind: operation.Create, Resource: id("Namespace", "", "shop"), Phase: operation.PhaseBegin, If: operation.IfMissing})
	api := id("Service", "shop", "api")
	for _, op := range []operation.Operation{
		{Kind: operation.RecordRelease, Title: "record the intent", Phase: operation.PhaseBegin},
		{Kind: operation.TakeOver, Resource: api},
		{Kind: operation.Update, Resource: api},
		{Kind: operation.Delete, Resource: api, Cause: operation.CauseRecreate, If: operation.IfImmutable},
		{Kind: operation.Create, Resource: api, If: operation.IfImmutable},
		{Kind: operation.Verify, Title: "look again", Phase: operation.PhaseEnd},
		{Kind: operation.RecordRelease, Title: "record the outcome", Phase: operation.PhaseEnd},
		{Kind: operation.MarkRecord, Title: "mark revision 1 superseded", Phase: operation.PhaseEnd},
		{Kind: operation.DeleteRecord, Title: "delete revision 1", Phase: operation.PhaseEnd},
	} {
		last = s.add(op, last)
	}
	return s.Plan
}

func TestBookkeepingIsFoldedAndConditionsAreShown(t *testing.T) {
	p := bookkeeping()
	const want = `Upgrade shop in shop, revision 2: 2 resources

begin
└─ Namespace shop  [create, if it does not exist]

main (after begin)
└─ namespace shop
   └─ Service api  [update or recreate]
`
	if got := graph(t, p, render.GraphOptions{}); got != want {
		t.Error(got)
	}
	for _, format := range []render.Format{render.Text, render.DOT, render.Mermaid, render.SVG} {
		got := graph(t, p, render.GraphOptions{Format: format, Operations: true})
		for _, want := range []string{"take-over", "look again", "mark revision 1 superseded", "delete revision 1"} {
			if !strings.Contains(got, want) {
				t.Errorf("the detailed %s lacks %q", format, want)
			}
		}
		if n := strings.Count(got, "if the update changes an immutable field"); n != 2 {
			t.Errorf("the detailed %s has %d conditional steps of the recreation", format, n)
		}
	}
	if got := changes(t, p, render.ChangesOptions{}); !strings.Contains(got, "+ Namespace shop") {
		t.Error(got)
	}
	r := p.Simulate("look again")
	r.Steps[0].Unneeded = true
	got := graph(t, p, render.GraphOptions{Result: r})
	if !strings.Contains(got, "if it does not exist, not needed]") || !strings.Contains(got, "look again  [verify-readiness, failed]") {
		t.Error(got)
	}
}

func TestWhy(t *testing.T) {
	why := func(a, b string, format render.Format) string {
		return output(t, func(w io.Writer) error {
			return render.Why(w, upgrade(), lo.Must(resource.ParseSelector(a)), lo.Must(resource.ParseSelector(b)), render.GraphOptions{Format: format})
		})
	}
	const chain = `Deployment shop/web
waits for Deployment shop/api to be ready
    order of the run: the order of the run
which waits for StatefulSet data/postgres to be ready
    declared: planrun.dev/after (edges.yaml:7)
`
	for want, got := range map[string]string{
		chain: why("Deployment/web", "StatefulSet", render.Text),
		"StatefulSet does not wait for Deployment/web. It is the other way round:\n\n" + chain: why("StatefulSet", "Deployment/web", render.Text),
		"Secret does not wait for cm, nor the other way round.\n":                              why("Secret", "cm", render.Text),
	} {
		if got != want {
			t.Errorf("got:\n%swant:\n%s", got, want)
		}
	}
	var got struct {
		Waits bool
		Chain []struct{ WaitsFor resource.ID }
	}
	if decode(t, why("Deployment/web", "StatefulSet", render.JSON), &got); !got.Waits || len(got.Chain) != 2 || got.Chain[1].WaitsFor.Name != "postgres" {
		t.Errorf("%+v", got)
	}
	if svg := why("Deployment/web", "StatefulSet", render.SVG); !strings.Contains(svg, ">api<") || strings.Contains(svg, "settings") {
		t.Error("the picture should have the chain's objects, and no other")
	}
}

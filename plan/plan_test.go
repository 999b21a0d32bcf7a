package plan_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/test/planshape"
)

func TestValidate(t *testing.T) {
	declared := planshape.Parse("z>a>b>c>a c>d")
	declared.Edges[2].Source = resource.Source{File: "c.yaml", Line: 7}
	long := "a0"
	for i := range 500 {
		long += fmt.Sprint(">a", (i+1)%500)
	}
	for want, p := range map[string]*plan.Plan{
		"c.yaml:7: dependency cycle: each of these must end before the next starts\n" +
			"     a\n  -> b: b needs a\n  -> c: c needs b (c.yaml:7)\n  -> a: a needs c": declared,
		"     a\n  -> a: a needs a":               planshape.Parse("a>a"),
		"  -> (399 more)\n  -> a0: a0 needs a499": planshape.Parse(long),
		`more than one operation has the id "a"`:  {Operations: []operation.Operation{{ID: "a", Kind: "k"}, {ID: "a", Kind: "k"}}},
		`no operation has the id "b"`:             {Operations: []operation.Operation{{ID: "a", Kind: "k"}}, Edges: []plan.Edge{{From: "a", To: "b"}}},
		"operation 1 has no id":                   {Operations: []operation.Operation{{Kind: "k"}}},
		`operation "a" has no kind`:               {Operations: []operation.Operation{{ID: "a"}}},
		"there is no plan":                        nil,
	} {
		if err := p.Validate(); !errors.Is(err, resource.ErrInvalid) || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("got %v\nwant %s", err, want)
		}
	}
	if err := planshape.Parse("a>b>d a>c>d a>b").Validate(); err != nil {
		t.Errorf("a diamond with a repeated edge: %v", err)
	}
}

func TestHasChanges(t *testing.T) {
	if planshape.Parse("w1>x>w2").HasChanges() || !planshape.Parse("w>a").HasChanges() {
		t.Error("only waits and barriers write nothing")
	}
}

func TestCriticalPath(t *testing.T) {
	for _, c := range []struct {
		plan  string
		ended map[string]int64
		want  string
	}{
		{"a>b>d a>c>d e", map[string]int64{"a": 1, "b": 2, "c": 5, "d": 6, "e": 4}, "a c d "},
		{"a>b e", map[string]int64{"a": 1, "b": 2, "e": 9}, "e "},
		{"b a>x>b", map[string]int64{"a": 1, "x": 1, "b": 1}, "a x b "},
		{"a>b>c", map[string]int64{"a": 1, "b": 2}, "a b "},
		{"a", nil, ""},
	} {
		p, r := planshape.Parse(c.plan), &plan.Result{}
		for _, op := range p.Operations {
			step := plan.Step{Operation: op.ID}
			if second, ran := c.ended[op.ID]; ran {
				step.Ended = time.Unix(second, 0)
			}
			r.Steps = append(r.Steps, step)
		}
		got := ""
		for _, step := range p.CriticalPath(r) {
			got += step.Operation + " "
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.plan, got, c.want)
		}
	}
}

func TestSimulate(t *testing.T) {
	got := ""
	for _, s := range planshape.Parse("a>b>x>c d>c d>e").Simulate("b", "c").Steps {
		got += fmt.Sprintf("%s:%s<%s ", s.Operation, s.Outcome, s.BlockedBy)
	}
	if want := "a:succeeded< b:failed< x:skipped<b c:skipped<b d:succeeded< e:succeeded< "; got != want {
		t.Errorf("got %s", got)
	}
}

func TestJSON(t *testing.T) {
	none := `"resource":{"group":"","kind":"","namespace":"","name":""}`
	for want, p := range map[string]*plan.Plan{
		`{"newRevision":false,"hasChanges":false,"operations":[],"edges":[],"changes":[],"warnings":[]}`: {},
		`{"newRevision":false,"hasChanges":true,"operations":[{"id":"a","kind":"create",` + none + `},{"id":"x","kind":"barrier",` + none +
			`}],"edges":[{"from":"a","to":"x","reason":"x needs a"}],"changes":[],"warnings":[]}`: planshape.Parse("a>x"),
	} {
		if got, err := json.Marshal(p); err != nil || string(got) != want {
			t.Errorf("got %s, %v\nwant %s", got, err, want)
		}
	}
}

func TestJSONHoldsNoManifest(t *testing.T) {
	p := examplePlan(t)
	for _, value := range []any{p, *p, plan.Report{Plan: p, Result: p.Simulate(), FailurePlan: p}} {
		got, err := json.Marshal(value)
		if err != nil || strings.Contains(string(got), "hunter2") || !strings.Contains(string(got), `"source":{"file":"db.yaml","line":3}`) {
			t.Errorf("%T: got %s, %v", value, got, err)
		}
	}
}

func BenchmarkJSON(b *testing.B) {
	planshape.Benchmark(b, func(p *plan.Plan) error {
		_, err := p.MarshalJSON()
		return err
	})
}

func BenchmarkValidate(b *testing.B) { planshape.Benchmark(b, (*plan.Plan).Validate) }

func BenchmarkSave(b *testing.B) {
	planshape.Benchmark(b, func(p *plan.Plan) error { return p.Save(io.Discard) })
}

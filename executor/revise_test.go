package executor_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/planrun/planrun/executor"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
)

// chains makes a plan of writes from text such as "a>b>c d>c".
func chains(text string) *plan.Plan {
	p := &plan.Plan{}
	for chain := range strings.FieldsSeq(text) {
		ids := strings.Split(chain, ">")
		for i, id := range ids {
			if !slices.ContainsFunc(p.Operations, func(op operation.Operation) bool { return op.ID == id }) {
				p.Operations = append(p.Operations, operation.Operation{ID: id, Kind: operation.Create})
			}
			if i > 0 {
				p.Edges = append(p.Edges, plan.Edge{From: ids[i-1], To: id})
			}
		}
	}
	return p
}

func TestScopeStopsOnePart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		part, stop := context.WithTimeout(t.Context(), time.Second)
		defer stop()
		slow := after(time.Minute, nil)
		result, _ := executor.Run(t.Context(), chains("p1>after1 slow>p2>after2 slow>free"), script{"p1": hang, "slow": slow}, executor.Options{
			OnFailure: executor.SkipDependents,
			Scope: func(op operation.Operation) context.Context {
				if strings.HasPrefix(op.ID, "p") {
					return part
				}
				return t.Context()
			},
		})
		if got, want := summary(result), "p1:cancelled after1:skipped<p1 p2:skipped after2:skipped"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

func TestReviseKeepsWhatIsUnderWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ended []string
		// When the gate ends, slow is running, queued waits for a slot, and broken has failed.
		result, err := executor.Run(t.Context(), chains("broken>late>x1>x2>x3 gate>old>end>y slow>end gate>late queued"),
			script{"gate": after(2*time.Second, nil), "slow": after(time.Minute, nil), "broken": after(time.Second, errBroken)},
			executor.Options{
				Parallelism: 2, OnFailure: executor.SkipDependents,
				OnEnd: func(op operation.Operation, _ plan.Step) { ended = append(ended, op.ID) },
				Revise: func(op operation.Operation) *plan.Plan {
					if op.ID != "gate" {
						return nil
					}
					return chains("queued slow>end gate>new1>new2>end gate>late broken>late")
				},
			})
		if got, want := summary(result), "late:skipped<broken broken:failed"; got != want || err == nil {
			t.Errorf("got %s and %v, want %s", got, err, want)
		}
		if last := ended[len(ended)-2:]; !slices.Equal(last, []string{"slow", "end"}) {
			t.Errorf("the operations ended in the order %v", ended)
		}
		if slices.Sort(ended); strings.Join(ended, " ") != "broken end gate late new1 new2 queued slow" {
			t.Errorf("each operation of the new plan must end once, and these did: %v", ended)
		}
	})
}

package progress

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/readiness"
)

func TestObjectThatBreaksAfterItWasReadyIsNamed(t *testing.T) {
	var out bytes.Buffer
	s := newScript(newPlain(&out, false, time.Second, epoch))
	s.object("Deployment", "api")
	s.add(operation.Operation{ID: "record", Kind: operation.Verify})
	s.begin("run")
	s.create("api")
	s.status("api", readiness.Ready, "available")
	s.end("wait api", plan.Succeeded, "")
	s.start("record")
	s.status("api", readiness.Progressing, "exited once")
	s.pass(time.Second)
	s.status("api", readiness.Failed, "exited again")
	s.end("record", plan.Failed, "exited again")
	s.painter.close()

	got := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{"Deployment api progressing exited once", "failed Deployment shop/api: exited again"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from:\n%s", want, &out)
		}
	}
}

func TestStepsThatChangeNothingGetNoLine(t *testing.T) {
	var out bytes.Buffer
	s := newScript(newPlain(&out, false, 0, epoch))
	s.add(operation.Operation{ID: "update", Kind: operation.Update, Resource: shopID("Service", "api")})
	s.add(operation.Operation{ID: "delete", Kind: operation.Delete, Resource: shopID("Service", "api"), If: operation.IfImmutable})
	s.plan.Changes = []plan.Change{{Resource: shopID("Service", "api"), Effect: plan.Unchanged}}
	s.begin("run")
	s.start("update")
	s.end("update", plan.Succeeded, "")
	s.start("delete")
	s.send(deploy.Event{Type: deploy.EventEnded, Operation: "delete", Outcome: plan.Succeeded, Unneeded: true})
	if s.painter.close(); strings.Contains(out.String(), "api") {
		t.Error(&out)
	}
}

package progress

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/readiness"
)

func TestObjectThatBreaksAfterItWasReadyIsNamed(t *testing.T) {
	var out bytes.Buffer
	s := newScript(newPlain(&out, false, time.Second, epoch))
	s.object("Deployment", "api")
	s.add(operation.Operation{ID: "record", Kind: operation.RecordRelease})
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

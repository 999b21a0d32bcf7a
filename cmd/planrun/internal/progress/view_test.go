package progress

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
	"go.uber.org/goleak"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/readiness"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("%s (-want +got); -update rewrites it:\n%s", path, diff)
	}
}

func TestPlain(t *testing.T) {
	var out bytes.Buffer
	playShop(newPlain(&out, false, 5*time.Second, epoch))
	golden(t, "plain.golden", out.String())
}

func TestPlainWithoutTables(t *testing.T) {
	var out bytes.Buffer
	playShop(newPlain(&out, false, 0, epoch))
	if got := out.String(); strings.Contains(got, "RESOURCE") || !strings.Contains(got, "created") {
		t.Errorf("want lines and no table:\n%s", got)
	}
}

func TestStream(t *testing.T) {
	var out bytes.Buffer
	playShop(newStream(&out))
	golden(t, "stream.golden", out.String())
}

// writes marks where each write begins, and spells the escapes out.
type writes struct{ strings.Builder }

func (w *writes) Write(p []byte) (int, error) {
	w.WriteString("\n==== write\n" + strings.NewReplacer("\x1b", "␛", "\r", "␍").Replace(string(p)))
	return len(p), nil
}

func TestLive(t *testing.T) {
	for name, style := range map[string]text.Painter{"live.golden": false, "live-color.golden": true} {
		var out writes
		playShop(newLive(&out, style, func() (int, int) { return 80, 24 }, epoch))
		golden(t, name, out.String())
	}
}

func crowd(p painter, n int) {
	s := newScript(p)
	for i := range n {
		name := fmt.Sprintf("a-rather-long-name-that-many-workloads-share-%d", i)
		s.object("Deployment", name)
		if i >= n/2 {
			s.edge(fmt.Sprintf("wait a-rather-long-name-that-many-workloads-share-%d", i-n/2), "create "+name)
		}
	}
	s.begin("run")
	for i := range n / 2 {
		name := fmt.Sprintf("a-rather-long-name-that-many-workloads-share-%d", i)
		s.create(name)
		s.status(name, readiness.Progressing, "0 of 3 replicas ready; 界面 "+strings.Repeat("and more ", 10))
	}
}

func TestFrameFitsEveryScreen(t *testing.T) {
	l := newLive(io.Discard, false, nil, epoch)
	crowd(l, 1000)
	now := epoch.Add(75 * time.Second)
	golden(t, "crowd.golden", strings.Join(l.frame(now, 80, 24), "\n")+"\n")
	for columns := 2; columns < 200; columns += 3 {
		for rows := 2; rows < 60; rows += 5 {
			frame := l.frame(now, columns, rows)
			if len(frame) >= rows {
				t.Fatalf("%d lines on a screen of %d", len(frame), rows)
			}
			for _, line := range frame {
				if text.Width(line) >= columns {
					t.Fatalf("too wide for %d columns: %s", columns, line)
				}
			}
		}
	}
}

func TestPlainBuffersAndBoundsItsTable(t *testing.T) {
	var out writes
	p := newPlain(&out, false, time.Second, epoch)
	crowd(p, 1000)
	p.tick(epoch.Add(time.Minute))
	if n := strings.Count(out.String(), "==== write"); n > 5 {
		t.Errorf("%d writes for 1,000 lines", n)
	}
	if !strings.HasSuffix(out.String(), "and 480 more running, 490 more blocked\n") {
		t.Errorf("the table does not end with what it left out: %s", out.String()[out.Len()-200:])
	}
}

func TestUnchangedObjectsAreSilent(t *testing.T) {
	var out bytes.Buffer
	s := newScript(newPlain(&out, false, 0, epoch))
	s.plan.NewRevision = false
	s.add(operation.Operation{ID: "wait api", Kind: operation.TrackReadiness, Resource: shopID("Deployment", "api")})
	s.begin("run")
	s.start("wait api")
	s.status("api", readiness.Ready, "2 of 2 replicas ready")
	s.end("wait api", plan.Succeeded, "")
	s.painter.close()
	if want := "  0.0s Checking shop/shop against revision 2\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestClusterTextCannotActOnTheTerminal(t *testing.T) {
	const hostile = "\x1b]0;title\x07\x1b[2J\u009b\u202e\rforged"
	var out bytes.Buffer
	l := newLive(io.Discard, false, nil, epoch)
	for _, p := range []painter{newPlain(&out, false, time.Second, epoch), newStream(&out), l} {
		s := newScript(p)
		s.object("Role", hostile)
		s.begin("run")
		s.create(hostile)
		s.status(hostile, readiness.Progressing, hostile)
		s.send(deploy.Event{Type: deploy.EventLog, Pod: hostile, Message: hostile})
		if p != l {
			s.pass(time.Minute)
		}
	}
	shown := out.String() + l.scrolled.String() + strings.Join(l.frame(epoch, 200, 24), "\n")
	if strings.ContainsAny(shown, "\x1b\x07\u009b\u202e\r") || !strings.Contains(shown, "forged") {
		t.Errorf("%q", shown)
	}
}

func TestViewShowsAWarningOnceAndNothingAfterClose(t *testing.T) {
	var out bytes.Buffer
	v := Plain(&out, false, 0)
	v.Event(deploy.Event{Type: deploy.EventWarning, Resource: shopID("Job", "x"), Message: "is suspended"})
	v.Warn("Job shop/x: is suspended")
	v.Warn("another")
	v.Close()
	v.Notice("too late")
	v.Close()
	if got := out.String(); strings.Count(got, "\n") != 2 || !strings.HasSuffix(got, "another\n") {
		t.Errorf("got:\n%s", got)
	}
}

func BenchmarkPlain10000(b *testing.B) {
	for b.Loop() {
		crowd(newPlain(io.Discard, false, time.Second, epoch), 10000)
	}
}

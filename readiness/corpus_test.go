package readiness

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/internal/fields"
	"github.com/planrun/planrun/resource"
)

// sample is an object with the verdict of Argo CD's contributors.
type sample struct {
	Group, Kind, Source, Expect string
	Object                      map[string]any
}

func (s sample) id() resource.ID { return resource.ID{Group: s.Group, Kind: s.Kind} }

func (s sample) judge() Verdict {
	return Judge(resource.Resource{ID: s.id(), Object: &unstructured.Unstructured{Object: s.Object}}, nil)
}

// half splits by vendor, the last two labels of the group, so that one vendor's kinds stay together.
func (s sample) half() string {
	labels := strings.Split(s.Group, ".")
	switch {
	case reflect.ValueOf(builtin(s.id().GroupKind())).Pointer() != reflect.ValueOf(custom).Pointer():
		return "kinds with a rule"
	case sha256.Sum256([]byte(strings.Join(labels[max(len(labels)-2, 0):], ".")))[0]%2 == 0:
		return "first half"
	}
	return "second half"
}

func samples(t *testing.T, name string) []sample {
	t.Helper()
	data, err := os.ReadFile("../../shared/corpus/health/" + name)
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("the health corpus is not beside the repository")
	}
	if err != nil {
		t.Fatal(err)
	}
	var all []sample
	for line := range bytes.Lines(data) {
		var s sample
		if err := json.Unmarshal(line, &s); err != nil {
			t.Fatal(err)
		}
		all = append(all, s)
	}
	return all
}

type score struct{ healthy, passed, failed, unhealthy, held int }

func (s *score) add(expect string, state State) (agrees bool) {
	switch expect {
	case "Healthy":
		s.healthy++
		if state == Failed {
			s.failed++
		}
		if !state.Passes() {
			return false
		}
		s.passed++
	case "Progressing", "Degraded":
		s.unhealthy++
		if state.Passes() {
			return false
		}
		s.held++
	}
	return true
}

func (s *score) String() string {
	return fmt.Sprintf("healthy go on %d/%d (%.1f%%), called failed %d; others held back %d/%d (%.1f%%)",
		s.passed, s.healthy, 100*float64(s.passed)/float64(s.healthy), s.failed,
		s.held, s.unhealthy, 100*float64(s.held)/float64(s.unhealthy))
}

func TestCustomCorpus(t *testing.T) {
	names := []string{"first half", "second half", "kinds with a rule", "all"}
	scores := map[string]*score{}
	for _, name := range names {
		scores[name] = &score{}
	}
	for _, s := range samples(t, "custom.jsonl") {
		o, v := fields.Map(s.Object), s.judge()
		if len(o.Map("status")) == 0 || o.Text("metadata", "deletionTimestamp") != "" {
			continue
		}
		scores["all"].add(s.Expect, v.State)
		if !scores[s.half()].add(s.Expect, v.State) && testing.Verbose() {
			t.Logf("%s %s: %s, not %v", s.Kind, path.Base(s.Source), s.Expect, v)
		}
	}
	for _, name := range names {
		s := scores[name]
		t.Logf("%s: %s", name, s)
		if s.healthy == 0 || s.passed*100 < s.healthy*95 || s.held*100 < s.unhealthy*78 || s.failed*100 > s.healthy {
			t.Errorf("%s: want 95%% of the healthy to go on, at most 1%% of them failed, and 78%% of the others held back", name)
		}
	}
}

func TestBuiltinCorpus(t *testing.T) {
	// Where "may the deploy go on" has another answer than "is it healthy".
	differences := map[string]State{
		"ingress-unassigned.yaml":                               Ready,
		"hpa-v1-progressing.yaml":                               Ready,
		"hpa-v2-progressing.yaml":                               Ready,
		"hpa-v1-progressing-with-no-annotations.yaml":           Ready,
		"hpa-v1-degraded.yaml":                                  Unknown,
		"hpa-v1-degraded-failedgetobjectmetric.yaml":            Unknown,
		"pod-running-restart-never-with-ignore-annotation.yaml": Progressing,
	}
	var total score
	for _, s := range samples(t, "builtin.jsonl") {
		name, v := path.Base(s.Source), s.judge()
		agrees := total.add(s.Expect, v.State) && (s.Expect != "Suspended" || v.State == Suspended)
		if want, listed := differences[name]; agrees == listed || listed && v.State != want {
			t.Errorf("%s: labelled %s, got %v", name, s.Expect, v)
		}
	}
	t.Log(&total)
}

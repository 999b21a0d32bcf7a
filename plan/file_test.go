package plan_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
	"github.com/planrun/planrun/test/valuegen"
)

const fixture = "../testdata/formats/plan-v2.json"

// examplePlan is what the fixture holds.
func examplePlan(t rapid.TB) *plan.Plan {
	id := resource.ID{Kind: "Secret", Namespace: "shop", Name: "db"}
	secret := resource.Resource{
		ID: id, Source: resource.Source{File: "db.yaml", Line: 3}, Policy: resource.Policy{Weight: -1, Keep: resource.Keep{OnPrune: true}},
		Object: &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1", "kind": "Secret", "stringData": map[string]any{"password": "hunter2"},
			"metadata": map[string]any{"name": "db", "namespace": "shop", "generation": int64(1<<53 + 1)},
		}},
	}
	key := release.Key{Namespace: "shop", Name: "shop", Revision: 2}
	record := release.New(key)
	record.Status, record.Token, record.Labels = release.PendingUpgrade, "41", map[string]string{"team": "a"}
	record.LastDeployed = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	record.State = &release.State{Digest: "d", Run: "r", Objects: []release.Entry{{ID: id, Version: "v1", Digest: "d1"}}}
	if err := record.SetResources([]resource.Resource{secret}); err != nil {
		t.Fatal(err)
	}
	return &plan.Plan{
		Action: resource.Upgrade, Release: key, NewRevision: true, Record: record, Cluster: "prod",
		History: release.History{{Key: release.Key{Namespace: "shop", Name: "shop", Revision: 1}, Status: release.Deployed}},
		Parts:   []*plan.Plan{{Action: resource.Install, Release: key}},
		Operations: []operation.Operation{
			{ID: "begin", Kind: operation.RecordRelease, Phase: operation.PhaseBegin, Status: release.PendingUpgrade},
			{ID: "write", Kind: operation.Update, Resource: id, Manifest: &secret, UID: "u", ResourceVersion: "7"},
			{ID: "wait", Kind: operation.TrackReadiness, Resource: id, Manifest: &secret},
			{ID: "tell", Kind: "notify", Params: []byte(`{"channel":"ops"}`)},
		},
		Edges:        []plan.Edge{{From: "begin", To: "write", Reason: "intent first", Origin: plan.Structural}, {From: "write", To: "wait", Reason: "written"}},
		Changes:      []plan.Change{{Resource: id, Effect: plan.Updated, Diff: []plan.FieldDiff{{Path: "data.password", After: "(hidden)", Hidden: true}}}},
		Warnings:     []string{"a warning"},
		FailureHooks: []resource.Resource{secret},
		FailureDiffs: [][]plan.FieldDiff{{{Path: "type", After: "Opaque"}}},
		Provisional:  true,
		Stack:        []byte(`{"name":"shop"}`),
		Cause:        "revision 1 is failed",
		Shape:        plan.Shape{KeepHistory: true, CreateNamespace: true, AllowDelete: []resource.Selector{{Kind: "pvc"}}, SkipWait: []resource.Selector{{Kind: "job"}}},
		Basis:        &plan.Basis{Cluster: "c", History: "h", Objects: []plan.ObjectBasis{{Resource: id, Version: "v1", Fingerprint: "f"}}},
	}
}

func save(t rapid.TB, p *plan.Plan) string {
	var file strings.Builder
	if err := p.Save(&file); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func checkLoads(t rapid.TB, file string, want *plan.Plan) {
	t.Helper()
	got, err := plan.Load(strings.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got, cmp.Exporter(func(reflect.Type) bool { return true }), cmpopts.EquateEmpty()); diff != "" {
		t.Fatal(diff)
	}
}

func TestOpensVersion2(t *testing.T) {
	file, err := os.ReadFile(fixture)
	if err != nil {
		t.Fatal(err)
	}
	checkLoads(t, string(file), examplePlan(t))
}

// A field that is added to Plan and forgotten in the file would be lost silently.
func TestTheExampleUsesEveryField(t *testing.T) {
	for field, value := range reflect.ValueOf(*examplePlan(t)).Fields() {
		if value.IsZero() {
			t.Errorf("%s is not set", field.Name)
		}
	}
}

func TestSurvivesSavingAndLoading(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := examplePlan(t)
		p.Warnings = rapid.SliceOfN(valuegen.Text(), 0, 2).Draw(t, "warnings")
		p.Record.Manifest = valuegen.Text().Draw(t, "manifest")
		if rapid.Bool().Draw(t, "offline") {
			p.Record, p.Basis = nil, nil
		}
		manifests := []*resource.Resource{nil, {}}
		for _, object := range rapid.SliceOfN(valuegen.Object(2), 0, 3).Draw(t, "objects") {
			manifests = append(manifests, &resource.Resource{
				ID: rapid.Make[resource.ID]().Draw(t, "id"), Object: &unstructured.Unstructured{Object: object},
				Policy: rapid.Make[resource.Policy]().Draw(t, "policy"),
			})
		}
		for i := range rapid.IntRange(0, 8).Draw(t, "n") {
			op := operation.Operation{ID: fmt.Sprint(i, "/", valuegen.Text().Draw(t, "id")), Kind: operation.Create}
			op.Manifest = rapid.SampledFrom(manifests).Draw(t, "manifest")
			p.Edges = append(p.Edges, plan.Edge{From: rapid.SampledFrom(p.Operations).Draw(t, "from").ID, To: op.ID, Reason: valuegen.Text().Draw(t, "reason")})
			p.Operations = append(p.Operations, op)
		}
		file := save(t, p)
		checkLoads(t, file, p)
		if save(t, p) != file {
			t.Fatal("two saves differ")
		}
	})
}

func TestStoresAManifestOnce(t *testing.T) {
	p := examplePlan(t)
	p.Record = nil
	if n := strings.Count(save(t, p), "hunter2"); n != 1 {
		t.Errorf("stored %d times", n)
	}
}

func TestOpensAfterATripThroughWindows(t *testing.T) {
	p := examplePlan(t)
	p.Warnings = []string{"two\nlines, é"}
	crlf := strings.ReplaceAll(save(t, p), "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range []string{crlf, "\ufeff" + crlf, utf16} {
		checkLoads(t, file, p)
	}
}

func sealed(body string) string {
	return fmt.Sprintf(`{"format":"planrun-plan","version":1,"sha256":"%x","plan":%s}`, sha256.Sum256([]byte(body)), body)
}

func TestRefusals(t *testing.T) {
	good := save(t, examplePlan(t))
	for _, c := range [][2]string{
		{"", "the file is empty"},
		{"kind: Secret\npassword: hunter2\n", "not a saved plan"},
		{`{"operations":[],"edges":[]}`, "not a saved plan"},
		{good[:len(good)/2], "cut short"},
		{good + good, "not valid JSON"},
		{strings.Replace(good, "hunter2", "hunter3", 1), "checksum does not match"},
		{strings.Replace(good, `"version":2`, `"version":3`, 1), "version 3 and this planrun reads version 2"},
		{strings.Replace(good, `"version":2`, `"version":"2"`, 1), "header is malformed"},
		{sealed(`{"operations":"hunter2"}`), "form of a plan"},
		{sealed(`{"operations":[{"id":"a","kind":"create","manifest":1}]}`), "does not hold"},
		{sealed(`{"resources":[{"object":-1}]}`), "does not hold"},
		{sealed(`{"failureHooks":[0]}`), "does not hold"},
		{sealed(`{"record":{"manifest":"hunter2"}}`), "damaged release record"},
		{sealed(`{"record":{"planrun":{"format":9}}}`), "upgrade planrun"},
		{sealed(`{"operations":[{"id":"a","kind":"create"}],"edges":[{"from":"a","to":"a"}]}`), "cycle"},
	} {
		_, err := plan.Load(strings.NewReader(c[0]))
		if !errors.Is(err, resource.ErrInvalid) || !strings.Contains(err.Error(), c[1]) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("got %v, want %q", err, c[1])
		}
	}
	if _, err := plan.Load(iotest.ErrReader(io.ErrClosedPipe)); !errors.Is(err, io.ErrClosedPipe) || !errors.Is(err, resource.ErrInvalid) {
		t.Errorf("a failed read: %v", err)
	}
}

func TestSizeLimit(t *testing.T) {
	p := examplePlan(t)
	p.Warnings = []string{strings.Repeat("w", 1<<20)}
	if _, err := plan.LoadWithLimit(strings.NewReader(save(t, p)), 1<<20); !errors.Is(err, resource.ErrInvalid) || !strings.Contains(err.Error(), "1 MiB") {
		t.Errorf("load: %v", err)
	}
	var file bytes.Buffer
	if err := plan.SaveWithLimit(p, &file, 1<<20); err == nil || file.Len() > 0 {
		t.Errorf("save wrote %d bytes, %v", file.Len(), err)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(`{"operations":[{"id":"a","kind":"create","manifest":1}],"resources":[{"object":1}],"objects":[{}],"record":null}`)
	f.Fuzz(func(t *testing.T, body string) {
		p, err := plan.Load(strings.NewReader(sealed(body)))
		if err == nil {
			save(t, p)
		} else if !errors.Is(err, resource.ErrInvalid) {
			t.Fatal(err)
		}
	})
}

func TestOpensVersion1(t *testing.T) {
	file, err := os.Open("../testdata/formats/plan-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	got, err := plan.Load(file)
	if err != nil {
		t.Fatal(err)
	}
	want := examplePlan(t)
	want.Cause, want.FailureDiffs = "", nil
	want.Shape.SkipWait, want.Cluster, want.History, want.Parts = nil, "", nil, nil
	want.Provisional, want.Stack = false, nil
	// The fixture updates an object of a release without a good revision.
	want.Record.State.Unseen, want.Record.State.Objects[0].Found = true, true
	added := slices.DeleteFunc(slices.Clone(got.Operations), func(op operation.Operation) bool { return op.If == "" })
	if len(added) != 2 || !added[0].CreatesHome() || added[1].Kind != operation.TakeOver || got.Validate() != nil {
		t.Errorf("the steps that format 1 left to the runner are %+v", added)
	}
	got.Operations = slices.DeleteFunc(got.Operations, func(op operation.Operation) bool { return op.If != "" })
	if diff := cmp.Diff(want, got, cmp.Exporter(func(reflect.Type) bool { return true }), cmpopts.EquateEmpty(),
		cmpopts.IgnoreFields(plan.Plan{}, "Edges"), cmpopts.IgnoreFields(operation.Operation{}, "Target"),
		cmpopts.SortSlices(func(a, b operation.Operation) bool { return a.ID < b.ID })); diff != "" {
		t.Fatal(diff)
	}
}

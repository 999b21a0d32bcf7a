package release_test

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/planrun/planrun/release"
	"github.com/planrun/planrun/resource"
)

var key = release.Key{Namespace: "shop", Name: "shop", Revision: 3}

func diffRecords(want, got *release.Record) string {
	return cmp.Diff(want, got, cmp.Exporter(func(reflect.Type) bool { return true }), cmpopts.EquateEmpty())
}

func plain(text string) []byte { return base64.StdEncoding.AppendEncode(nil, []byte(text)) }

func gzipped(t testing.TB, text string) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	if _, err := w.Write([]byte(text)); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func roundTrip(t rapid.TB, r *release.Record) (encoded []byte) {
	t.Helper()
	encoded, err := release.Encode(r)
	if err != nil {
		t.Fatal(err)
	}
	got, err := release.Decode(encoded)
	if err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(r, got) && diffRecords(r, got) != "" {
		t.Fatalf("%.2000s", diffRecords(r, got))
	}
	return encoded
}

func TestRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := release.New(rapid.Make[release.Key]().Draw(t, "key"))
		r.Manifest, r.Description = rapid.String().Draw(t, "manifest"), rapid.String().Draw(t, "description")
		r.LastDeployed = time.Unix(rapid.Int64Range(0, 1<<33).Draw(t, "time"), 123)
		r.Hooks = []release.Hook{{Name: "m", Weight: rapid.Int().Draw(t, "weight"), Phase: release.HookRunning, Started: r.LastDeployed}}
		r.State = &release.State{
			Digest: "d", Run: "r", Interrupted: rapid.Bool().Draw(t, "interrupted"),
			HookRuns:  rapid.Make[[]release.HookRun]().Draw(t, "runs"),
			Objects:   rapid.Make[[]release.Entry]().Draw(t, "objects"),
			Leftovers: rapid.Make[[]release.Entry]().Draw(t, "leftovers"),
		}
		roundTrip(t, r)
	})
}

func TestANewRecordHasWhatHelmNeeds(t *testing.T) {
	got, err := json.Marshal(release.New(key))
	want := `{"name":"shop","namespace":"shop","version":3,"info":{"status":"unknown"},"chart":{"metadata":{"name":"planrun",` +
		`"version":"0.0.0","appVersion":"","annotations":{"planrun.dev/placeholder":"true"},"apiVersion":"v2"}},"manifest":"","apply_method":"ssa"}`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestUnknownFieldsSurviveAtEveryLevel(t *testing.T) {
	const stored = `{"name":"shop","namespace":"shop","version":1,"manifest":"m","config":{"big":9007199254740993},
	  "info":{"status":"deployed","notes":"hello","first_deployed":"2025-03-04T05:06:07.123456789+02:00","deleted":""},
	  "chart":{"templates":[{"name":"t"}],"metadata":{"name":"c","version":"1.0.0","appVersion":"2","apiVersion":"v1","annotations":{"a":"b"}}},
	  "hooks":[{"name":"h","kind":"Job","path":"p","manifest":"m","output_log_policies":["x"],"last_run":{"started_at":"","phase":"","new":1}}],
	  "planrun":{"format":1,"digest":"d","run":"r","later":true}}`
	r, err := release.Decode(plain(stored))
	if err != nil || r.Chart.Placeholder || r.Chart.Name != "c" || !r.Deleted.IsZero() {
		t.Fatalf("got %+v, %v", r, err)
	}
	r = r.Clone()
	r.Status = release.Superseded
	text, err := json.Marshal(r)
	if err != nil {
		t.Fatal(err)
	}
	expected := strings.NewReplacer(`"deployed"`, `"superseded"`, `,"deleted":""`, "", `"started_at":"",`, "").Replace(stored)
	var got, want any
	if err := errors.Join(json.Unmarshal(text, &got), json.Unmarshal([]byte(expected), &want)); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" || !bytes.Contains(text, []byte("9007199254740993")) {
		t.Errorf("%s in %s", diff, text)
	}
}

func TestDamagedRecords(t *testing.T) {
	const sound = `"info":{},"chart":{"metadata":{}}`
	packed := gzipped(t, `{`+sound+`,"manifest":"hunter2"}`)
	flipped := bytes.Clone(packed)
	flipped[len(flipped)-6]++
	for _, c := range []struct {
		data []byte
		want string
	}{
		{nil, "empty"},
		{[]byte("hunter2!"), "not base64"},
		{plain(string(packed[:len(packed)-9])), "gzip data is cut short"},
		{plain(string(flipped)), "or altered"},
		{plain(strings.Repeat(string(gzipped(t, strings.Repeat(" ", 1<<20))), 700)), "more than 128 MiB"},
		{plain("hunter2"), "malformed"},
		{plain("null"), "malformed"},
		{plain(`{` + sound), "malformed"},
		{plain(`{` + sound + `} hunter2`), "malformed"},
		{plain(`{"chart":{"metadata":{}},"info":null}`), `no "info"`},
		{plain(`{"info":{}}`), `no "chart"`},
		{plain(`{"info":{},"chart":{}}`), `no "metadata"`},
		{plain(`{"info":{"deleted":"hunter2"}}`), `"deleted" is`},
		{plain(`{` + sound + `,"version":"hunter2"}`), `"version" is`},
		{plain(`{` + sound + `,"hooks":[null]}`), "hook 1"},
		{plain(`{` + sound + `,"planrun":{}}`), "no format version"},
		{plain(`{` + sound + `,"planrun":{"format":1,"objects":{"name":["a"]}}}`), "differ in length"},
		{plain(`{` + sound + `,"planrun":{"format":1,"objects":{"class":[0],"name":["a"],"digest":[""],"uid":[""],"fields":[""]}}}`), "a class that it lacks"},
	} {
		_, err := release.Decode(c.data)
		if !errors.Is(err, release.ErrDamaged) || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestANewerFormatIsNotDamage(t *testing.T) {
	_, err := release.Decode(plain(`{"planrun":{"objects":"of another shape","format":2}}`))
	if !errors.Is(err, release.ErrNewerFormat) || errors.Is(err, release.ErrDamaged) || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("got %v", err)
	}
}

func TestALargeRecordIsNoBomb(t *testing.T) {
	r := release.New(key)
	r.Manifest = strings.Repeat("x", 17<<20)
	roundTrip(t, r)
}

// entries has 32 random bytes in each: a UID and two hashes.
func entries(n int) (list []release.Entry) {
	for i := range n {
		h := sha256.Sum256(fmt.Append(nil, i))
		list = append(list, release.Entry{
			ID: resource.ID{Kind: "ConfigMap", Namespace: "shop", Name: fmt.Sprint("config-", i)}, Version: "v1",
			UID:    types.UID(fmt.Sprintf("%x-%x-%x-%x-%x", h[:4], h[4:6], h[6:8], h[8:10], h[10:16])),
			Digest: fmt.Sprintf("%x", h[16:24]), Fields: fmt.Sprintf("%x", h[24:]),
		})
	}
	return list
}

func TestEntriesAreSmall(t *testing.T) {
	r := release.New(key)
	r.State = &release.State{Objects: entries(10000)}
	each := base64.StdEncoding.DecodedLen(len(roundTrip(t, r))) / 10000
	if t.Logf("%d bytes each", each); each > 48 {
		t.Error("an entry takes too much room")
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(`{"info":{},"chart":{"metadata":{"annotations":{"planrun.dev/placeholder":"true"}}},"hooks":[{}],"planrun":{"format":1}}`)
	f.Fuzz(func(t *testing.T, text string) {
		r, err := release.Decode(plain(text))
		if err == nil {
			if text, err := r.MarshalJSON(); err == nil && !json.Valid(text) {
				t.Fatalf("wrote %s", text)
			}
		} else if !errors.Is(err, release.ErrDamaged) && !errors.Is(err, release.ErrNewerFormat) {
			t.Fatal(err)
		}
	})
}

func BenchmarkRecordOf10000(b *testing.B) {
	var text strings.Builder
	for i := range 10000 {
		fmt.Fprintf(&text, "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: config-%d, labels: {app: shop}}\ndata: {a: %q}\n", i, strings.Repeat(fmt.Sprintf("line %d; ", i), 50))
	}
	resources := read(b, text.String())
	r := release.New(key)
	r.State = &release.State{Objects: entries(10000)}
	var encoded []byte
	for _, step := range []struct {
		name string
		run  func() error
	}{
		{"SetResources", func() error { return r.SetResources(resources) }},
		{"Encode", func() (err error) { encoded, err = release.Encode(r); return err }},
		{"Decode", func() (err error) { _, err = release.Decode(encoded); return err }},
	} {
		if err := step.run(); err != nil {
			b.Fatal(err)
		}
		b.Run(step.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := step.run(); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(len(encoded)>>10), "KiB-stored")
		})
	}
}

package fields

import (
	"encoding/json"
	"slices"
	"testing"
)

func object(t *testing.T, text string) map[string]any {
	t.Helper()
	var obj map[string]any
	if err := json.Unmarshal([]byte(text), &obj); err != nil {
		t.Fatal(err)
	}
	return obj
}

func mustParse(t *testing.T, text string) Path {
	t.Helper()
	path, err := ParsePath(text)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestReplace(t *testing.T) {
	const in = `{"a":{"0":0,"b.c/d":0},"l":[{"name":"x","v":0},{"name":"y","v":0}]}`
	for want, paths := range map[string][]string{
		`{"a":{"0":0,"b.c/d":1},"l":[{"name":"x","v":0},{"name":"y","v":0}]}`: {`a["b.c/d"]`, `$.a['b.c/d']`, `a.b\.c/d`, `/a/b.c~1d`, `{.a.b\.c/d}`, `$["a"].["b.c/d"]`},
		`{"a":{"0":1,"b.c/d":0},"l":[{"name":"x","v":0},{"name":"y","v":0}]}`: {`a.0`, `/a/0`},
		`{"a":{"0":1,"b.c/d":1},"l":[{"name":"x","v":0},{"name":"y","v":0}]}`: {`a.*`, `$.a[*]`},
		`{"a":{"0":0,"b.c/d":0},"l":[{"name":"x","v":0},{"name":"y","v":1}]}`: {`l[1].v`, `/l/1/v`, `l[name=y].v`, `l[?(@.name=="y")].v`, `l[?(@.name == 'y')].v`},
		`{"a":{"0":0,"b.c/d":0},"l":[{"name":"x","v":1},{"name":"y","v":1}]}`: {`l[*].v`, `l[].v`, `l.*.v`, `l[v=0].v`},
		in: {`missing`, `l[2].v`, `a[0]`, `a.0.deeper`, `l.v`},
	} {
		for _, text := range paths {
			obj := object(t, in)
			mustParse(t, text).Replace(obj, func(any) any { return 1 })
			if got, _ := json.Marshal(obj); string(got) != want {
				t.Errorf("%s: got %s, want %s", text, got, want)
			}
		}
	}
}

func TestCopy(t *testing.T) {
	for _, tc := range []struct{ path, dst, src, want string }{
		{"a.b", `{"a":{"b":1,"c":1}}`, `{"a":{"b":2,"c":2}}`, `{"a":{"b":2,"c":1}}`},
		{"a.b", `{"a":{"b":1,"c":1}}`, `{}`, `{"a":{"c":1}}`},
		{"a.b", `{}`, `{"a":{"b":2,"c":2}}`, `{"a":{"b":2}}`},
		{"a.b", `{}`, `{"a":{"c":2}}`, `{}`},
		{"a.b", `{"a":"text"}`, `{"a":{"b":2}}`, `{"a":"text"}`},
		{"a.*", `{"a":{"b":1,"c":1}}`, `{"a":{"c":2,"d":2}}`, `{"a":{"c":2,"d":2}}`},
		{"l[*]", `{"l":[1,2]}`, `{"l":[3]}`, `{"l":[3]}`},
		{"l[*].v", `{"l":[{"v":1},{"v":1}]}`, `{"l":[{"v":2},{}]}`, `{"l":[{"v":2},{}]}`},
		{"l[*].v", `{"l":[{"name":"new","v":1},{"name":"a","v":1}]}`, `{"l":[{"name":"a","v":2},{"name":"old","v":3}]}`, `{"l":[{"name":"new","v":1},{"name":"a","v":2}]}`},
		{"l[0].v", `{"l":[{"name":"a","v":1}]}`, `{"l":[{"name":"b","v":3},{"name":"a","v":2}]}`, `{"l":[{"name":"a","v":2}]}`},
		{"l[port=80].v", `{"l":[{"port":80,"v":1}]}`, `{"l":[{"port":90,"v":3},{"port":80,"v":2}]}`, `{"l":[{"port":80,"v":2}]}`},
		{"l[name=b]", `{"l":[{"name":"a"}]}`, `{"l":[{"name":"b"},{"name":"c"}]}`, `{"l":[{"name":"a"},{"name":"b"}]}`},
		{"l[name=b]", `{"l":[{"name":"a"},{"name":"b"}]}`, `{"l":[]}`, `{"l":[{"name":"a"}]}`},
	} {
		dst, src, path := object(t, tc.dst), object(t, tc.src), mustParse(t, tc.path)
		path.Copy(dst, src)
		// Whatever dst shared with src would show this edit.
		append(slices.Clone(path), Segment{Kind: Wildcard}).Replace(src, func(any) any { return "edited" })
		if got, _ := json.Marshal(dst); string(got) != tc.want {
			t.Errorf("%s of %s from %s: got %s, want %s", tc.path, tc.dst, tc.src, got, tc.want)
		}
	}
}

var invalid = []string{"", "$", ".", "/", "a.", "a..b", "$..b", "a[", "a['b]", "a[-1]", "a[0:2]", "a[0]b", "a b", `a["b","c"]`, `a[?(@.n!="x")]`}

func TestParseRefuses(t *testing.T) {
	for _, text := range invalid {
		if path, err := ParsePath(text); err == nil {
			t.Errorf("%q was read as %v", text, path)
		}
	}
}

func TestSplit(t *testing.T) {
	got := SplitPaths("a.b, c[\"d,]\"].e,\n f[?(@.g=='h,i')],")
	if want := []string{"a.b", `c["d,]"].e`, "f[?(@.g=='h,i')]"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range append([]string{"a.*", "l[name=x].v", "/l/0", `a["b"]`}, invalid...) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		const in = `{"a":{"b":1},"l":[{"name":"x","v":[1]},2]}`
		for _, text := range append(SplitPaths(text), text) {
			path, err := ParsePath(text)
			if err != nil {
				continue
			}
			dst := object(t, in)
			path.Copy(dst, object(t, in))
			if got, _ := json.Marshal(dst); string(got) != in {
				t.Errorf("%q: copying from an equal object gave %s", text, got)
			}
		}
	})
}

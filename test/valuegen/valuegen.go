// Package valuegen generates unstructured values for property tests.
package valuegen

import (
	"math"
	"strings"

	"pgregory.net/rapid"
)

// Traps returns pieces of text that encoders and readers tend to get wrong.
func Traps() []string {
	return []string{
		"", " ", "\n", "\t", "\r\n", "---", "...", "\n---\n", "# Source: x", " #", ":", ": ", "- ", "? ", "|", ">", "<<", "=",
		"y", "No", "ON", "null", "~", "true", "0644", "0x1F", "1e3", "1_000", ".inf", ".NaN", "1:30", "2020-01-01",
		"{{ x }}", "[a]", "*a", "&a", "!t", "%", "@", "`", "'", `"`, `\`, ",", "word", "/", "\x00", "\x1b", "\x7f",
		"\u0085", "\u00a0", "\u2028", "\ufeff", "\ufffd", "é", "😀", strings.Repeat("long", 300),
	}
}

// Text generates valid UTF-8 that is rich in [Traps].
func Text() *rapid.Generator[string] {
	piece := rapid.OneOf(rapid.SampledFrom(Traps()), rapid.SampledFrom([]string{"\n", "a"}), rapid.StringN(0, 3, -1))
	return rapid.Map(rapid.SliceOfN(piece, 0, 5), func(pieces []string) string { return strings.Join(pieces, "") })
}

// Object generates a map that JSON carries unchanged, nested up to depth.
func Object(depth int) *rapid.Generator[map[string]any] {
	return rapid.MapOfN(Text(), value(depth), 0, 4)
}

func value(depth int) *rapid.Generator[any] {
	// JSON would turn a whole float into an integer.
	fraction := rapid.Float64Range(-1e9, 1e9).Filter(func(f float64) bool { return f != math.Trunc(f) })
	kinds := []*rapid.Generator[any]{Text().AsAny(), rapid.Int64().AsAny(), fraction.AsAny(), rapid.Bool().AsAny(), rapid.Just[any](nil)}
	if depth > 0 {
		inner := value(depth - 1)
		kinds = append(kinds, rapid.MapOfN(Text(), inner, 0, 3).AsAny(), rapid.SliceOfN(inner, 0, 3).AsAny())
	}
	return rapid.OneOf(kinds...)
}

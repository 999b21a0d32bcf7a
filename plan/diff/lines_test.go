package diff

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/planrun/planrun/plan"
)

func TestLines(t *testing.T) {
	for want, f := range map[string]plan.FieldDiff{
		`- data:|-   key: "false"`:          {Before: `key: "false"`},
		`+ data:|+   "a b": c`:              {After: `"a b": c`},
		`~ data:|-   - a|+   - b`:           {Before: "- a", After: "- b"},
		`~ data:|-   {}|+   a: 1`:           {Before: "{}", After: "a: 1"},
		`- data: "a: b"|+ data: repo:1`:     {Before: `"a: b"`, After: "repo:1"},
		`- data: []|+ data: -1`:             {Before: "[]", After: "-1"},
		`~ data:|    @@ -9|-   +++ b|+   c`: {Before: "@@ -9\n+++ b", After: "@@ -9\nc"},
		`~ data: (hidden, changed)`:         {Before: "x", After: "x", Hidden: true},
		`+ data: (hidden)`:                  {After: "a\nb", Hidden: true},
	} {
		f.Path = "data"
		var got []string
		for _, line := range Lines([]plan.FieldDiff{f}) {
			got = append(got, line.String())
		}
		if got := strings.Join(got, "|"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestSmallEditsToALargeValueStaySmall(t *testing.T) {
	var before []string
	for i := range 20000 {
		before = append(before, fmt.Sprint("line ", i))
	}
	after := slices.Insert(slices.Clone(before), 10000, "new")
	after[9] = "changed"
	got := fmt.Sprint(compareLines(strings.Join(before, "\n"), strings.Join(after, "\n")))
	want := "[ … 6 unchanged lines line 6 line 7 line 8 - line 9 + changed line 10 line 11 line 12 … 9984 unchanged lines " +
		"line 9997 line 9998 line 9999 + new line 10000 line 10001 line 10002 … 9997 unchanged lines]"
	if got = strings.Join(strings.Fields(got), " "); got != want {
		t.Error(got)
	}
}

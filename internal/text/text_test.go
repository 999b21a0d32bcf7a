package text

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func TestCutsFit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.StringOf(rapid.RuneFrom([]rune("ab-:; 界é\u0301🚀"))).Draw(t, "s")
		columns := rapid.IntRange(0, 30).Draw(t, "columns")
		for _, got := range []string{Cut(s, columns), CutMiddle(s, columns), CutReason(s, columns)} {
			if Width(got) > columns || Width(s) <= columns && got != s {
				t.Fatalf("%q in %d columns: %q", s, columns, got)
			}
		}
	})
}

func TestCutMiddleKeepsBothEnds(t *testing.T) {
	if got := CutMiddle("Deployment checkout-service-17", 18); got != "Deploymen…rvice-17" {
		t.Error(got)
	}
}

func TestCutReasonKeepsTheCause(t *testing.T) {
	const reason = `container "api" cannot pull image: rpc error: code = NotFound: manifest unknown`
	for columns, want := range map[int]string{
		75: `container "api" cannot pull image …: code = NotFound: manifest unknown`,
		60: `container "api" cannot pull image …: manifest unknown`,
		34: `container "api"…: manifest unknown`,
		16: `manifest unknown`,
	} {
		if got := CutReason(reason, columns); got != want {
			t.Errorf("in %d columns: %s", columns, got)
		}
	}
}

func TestNoLineOpensABuildkiteGroup(t *testing.T) {
	got := append(Lines("--- a\n+++\tb\n^^^ +++\n  --- FAIL\n---"), Table([][]string{{"~~~", "c"}})...)
	if diff := cmp.Diff([]string{`\--- a`, `\+++ b`, `\^^^ +++`, "  --- FAIL", "---", `\~~~  c`}, got); diff != "" {
		t.Error(diff)
	}
}

func TestDuration(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Second: "0.0s", 1240 * time.Millisecond: "1.2s", 59990 * time.Millisecond: "1m00s", 125 * time.Second: "2m05s",
	} {
		if got := Duration(d); got != want {
			t.Errorf("Duration(%s) = %s, want %s", d, got, want)
		}
	}
}

func TestTableAlignsWideAndEmptyCells(t *testing.T) {
	got := Table([][]string{{"NAME", "NS", "WHY"}, {"界界界", "", "x"}, {"a", "b", ""}})
	if diff := cmp.Diff([]string{"NAME    NS  WHY", "界界界  -   x", "a       b"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestLinesKeepIndentation(t *testing.T) {
	got := Lines("failed\n    log \x1b[2Jline\n")
	if len(got) != 2 || !strings.HasPrefix(got[1], "    log ") || strings.Contains(got[1], "\x1b") {
		t.Errorf("%q", got)
	}
}

func TestJSONIsExactAndHarmless(t *testing.T) {
	const value = "a\x1b\x7f\u009b\u202e\U000e0041<界>##vso["
	var out bytes.Buffer
	if err := WriteJSON(&out, value, ""); err != nil {
		t.Fatal(err)
	}
	if want := `"a\u001b\u007f\u009b\u202e\udb40\udc41<界>##vso\u005b"` + "\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
	var back string
	if err := json.Unmarshal(out.Bytes(), &back); err != nil || back != value {
		t.Errorf("read back %q, %v", back, err)
	}
}

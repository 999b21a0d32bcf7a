package render_test

import (
	"encoding/xml"
	"errors"
	"io"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/render"
)

func TestNoOutputCanDriveATerminal(t *testing.T) {
	p := awkward()
	failed := p.Operations[13].ID
	for name, write := range outputs(failedRun(p, failed, strings.Join(awkwardNames(), "")), failed) {
		if strings.HasSuffix(name, ".png") {
			continue
		}
		got := output(t, write)
		at := strings.IndexFunc(got, func(r rune) bool { return r != '\n' && unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) })
		if at >= 0 || !utf8.ValidString(got) || strings.Contains(got, "two\nlines") {
			t.Errorf("%s lets a control character through, at byte %d", name, at)
		}
	}
}

// svgText parses an SVG, and gives its text and the names of its elements.
func svgText(t *testing.T, svg string) (text string, elements []string) {
	t.Helper()
	for d := xml.NewDecoder(strings.NewReader(svg)); ; {
		token, err := d.Token()
		if errors.Is(err, io.EOF) {
			slices.Sort(elements)
			return text, slices.Compact(elements)
		} else if err != nil {
			t.Fatal(err)
		}
		switch token := token.(type) {
		case xml.StartElement:
			elements = append(elements, token.Name.Local)
		case xml.CharData:
			text += string(token)
		}
	}
}

// printable gives the awkward names as they should read, less the one that XML cannot hold.
func printable() (names []string) {
	for _, name := range awkwardNames() {
		if !strings.Contains(name, "\ufffe") {
			names = append(names, redact.Text(name))
		}
	}
	return names
}

func TestSVGKeepsNamesAsText(t *testing.T) {
	text, elements := svgText(t, graph(t, awkward(), render.GraphOptions{Format: render.SVG}))
	if want := []string{"g", "path", "rect", "style", "svg", "text", "title"}; !slices.Equal(elements, want) {
		t.Errorf("elements %v, want %v", elements, want)
	}
	for _, name := range printable() {
		if !strings.Contains(text, name) {
			t.Errorf("%q is not in the text", name)
		}
	}
}

func TestGraphvizReadsTheDOT(t *testing.T) {
	if _, err := exec.LookPath("dot"); err != nil {
		t.Skip("Graphviz's dot is not on PATH")
	}
	type parsed struct {
		Objects []struct {
			Name string
			Draw []struct{ Text string } `json:"_ldraw_"`
		}
		Edges []struct{ Style string }
	}
	parse := func(source string) (out parsed, lines []string, nodes int) {
		var complaints strings.Builder
		cmd := exec.CommandContext(t.Context(), "dot", "-Tjson")
		cmd.Stdin, cmd.Stderr = strings.NewReader(source), &complaints
		data, err := cmd.Output()
		if err != nil || strings.Contains(complaints.String(), "syntax") {
			t.Fatalf("dot: %v: %s", err, &complaints)
		}
		decode(t, string(data), &out)
		for _, o := range out.Objects {
			if !strings.HasPrefix(o.Name, "cluster") {
				nodes++
			}
			for _, op := range o.Draw {
				lines = append(lines, op.Text)
			}
		}
		return out, lines, nodes
	}

	out, lines, nodes := parse(graph(t, awkward(), render.GraphOptions{Format: render.DOT}))
	if want := len(awkwardNames()); nodes != want+1 || len(out.Edges) != want {
		t.Errorf("%d nodes and %d edges, want %d and %d", nodes, len(out.Edges), want+1, want)
	}
	for _, name := range printable() {
		if !slices.ContainsFunc(lines, func(line string) bool { return strings.HasSuffix(line, "/"+name) }) {
			t.Errorf("Graphviz does not draw %q as it is", name)
		}
	}
	p := upgrade()
	if _, _, nodes := parse(graph(t, p, render.GraphOptions{Format: render.DOT, Operations: true})); nodes != len(p.Operations) {
		t.Errorf("%d nodes for %d operations", nodes, len(p.Operations))
	}
}

func TestMermaidHasOnlyKnownStatements(t *testing.T) {
	const text = `([\pL\pN ./,-]|: |#\d+;)*`
	statement := regexp.MustCompile(`^ *(flowchart LR|end|%% ` + text + `|subgraph \w+\["` + text + `"\]|n\d+\("` + text + `<br/>` + text + `"\)|n\d+ (==>|-->) n\d+)\n$`)
	for line := range strings.Lines(graph(t, awkward(), render.GraphOptions{Format: render.Mermaid})) {
		if !statement.MatchString(line) || strings.Contains(line, "#36;#36;") {
			t.Errorf("unexpected line %q", line)
		}
	}
}

package page

import (
	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/plan/diff"
	"github.com/planrun/planrun/render/internal/diagram"
)

// maxDiffLines bounds one node's diff on the page.
const maxDiffLines = 2000

// data is what the script shows of a node when it is chosen.
type data struct {
	Nodes []node `json:"nodes"`
	Edges []edge `json:"edges"`
}

type node struct {
	Label    string      `json:"label"`
	Facts    [][2]string `json:"facts"`
	Diff     []diff.Line `json:"diff,omitempty"`
	Steps    []string    `json:"steps,omitempty"`
	Evidence []string    `json:"evidence,omitempty"`
	Members  []string    `json:"members,omitempty"`
}

type edge struct {
	From    int         `json:"from"`
	To      int         `json:"to"`
	Origin  plan.Origin `json:"origin"`
	Reasons []reason    `json:"reasons"`
	Implied bool        `json:"implied,omitempty"`
}

type reason struct {
	Text   string `json:"text"`
	Source string `json:"source,omitempty"`
}

func dataOf(g *diagram.Graph) data {
	d := data{Nodes: []node{}, Edges: []edge{}}
	for i := range g.Nodes {
		d.Nodes = append(d.Nodes, nodeOf(g, &g.Nodes[i]))
	}
	for implied, edges := range [][]diagram.Edge{g.Edges, g.Implied} {
		for _, e := range edges {
			out := edge{From: e.From, To: e.To, Origin: e.Origin, Implied: implied == 1}
			for _, r := range e.Reasons {
				out.Reasons = append(out.Reasons, reason(r))
			}
			d.Edges = append(d.Edges, out)
		}
	}
	return d
}

func nodeOf(g *diagram.Graph, n *diagram.Node) node {
	out := node{Label: n.Label(), Members: n.Members}
	fact := func(name, value string) {
		if value != "" {
			out.Facts = append(out.Facts, [2]string{name, value})
		}
	}
	fact("Action", n.Verb)
	fact("Outcome", g.Word(n.Outcome))
	fact("Source", n.Source)
	fact("Phase", g.Sections[n.Section].Name)
	fact("Hook", n.Hook)
	if c := n.Change; c != nil {
		fact("Reason", redact.Text(c.Reason))
		if c.Unchecked {
			fact("Dry run", "not checked yet")
		}
		if out.Diff = diff.Lines(c.Diff); len(out.Diff) > maxDiffLines {
			left := text.Count(len(out.Diff)-maxDiffLines, "line")
			out.Diff = append(out.Diff[:maxDiffLines], diff.Line{Sign: diff.Context, Text: "… " + left + " left out"})
		}
	}
	for _, s := range n.Steps {
		out.Steps = append(out.Steps, describe(g, s))
		if !g.Simulated {
			out.Evidence = append(out.Evidence, evidenceOf(s.Ran)...)
		}
	}
	return out
}

// describe gives "track-readiness: failed, 14.2s, 2 attempts".
func describe(g *diagram.Graph, s diagram.Step) string {
	line := s.Title
	if s.Ran.Outcome != "" {
		line += ": " + g.Word(s.Ran.Outcome)
	}
	if !s.Ran.Started.IsZero() {
		line += ", " + text.Precise(s.Ran.Ended.Sub(s.Ran.Started))
	}
	if s.Ran.Attempts > 1 {
		line += ", " + text.Count(s.Ran.Attempts, "attempt")
	}
	if s.Ran.BlockedBy != "" {
		line += ", because of " + redact.Text(s.Ran.BlockedBy)
	}
	return line
}

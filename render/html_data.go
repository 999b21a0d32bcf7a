package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/plan/diff"
	"github.com/planrun/planrun/render/internal/diagram"
)

// maxDiffLines bounds one node's diff on the page.
const maxDiffLines = 2000

// data is what the script searches and shows. It has every node of the whole
// diagram, drawn or not, and refers to one by its place in Nodes.
type data struct {
	Nodes []*node `json:"nodes"`
	Edges []edge  `json:"edges"`
	// Sheets holds, for each picture, the node that each of its own numbers means.
	Sheets [][]int `json:"sheets"`

	ids    map[*diagram.Node]int
	byStep map[string]int
}

type node struct {
	Label   string `json:"label"`
	Release string `json:"release,omitempty"`
	// Kind, Short (kubectl's short names), Group, Namespace and Name are for selectors, and Words for the rest of a search.
	Kind      string   `json:"kind,omitempty"`
	Short     []string `json:"short,omitempty"`
	Group     string   `json:"group,omitempty"`
	Namespace string   `json:"namespace,omitempty"`
	Name      string   `json:"name"`
	Words     []string `json:"words"`
	Status    string   `json:"status"`
	Outcome   string   `json:"outcome,omitempty"`
	// Unlisted marks a barrier or a group, which no list names.
	Unlisted bool `json:"unlisted,omitempty"`
	// Sequel names the failure plan or the rollback that the node is part of.
	Sequel string `json:"sequel,omitempty"`

	// Sheet is the picture that shows the node, and Card is the node itself, its group, or -1.
	Sheet int `json:"sheet"`
	Card  int `json:"card"`
	// Opens is the picture of a release's objects.
	Opens int `json:"opens,omitempty"`

	Facts    [][2]string `json:"facts,omitempty"`
	Diff     []diff.Line `json:"diff,omitempty"`
	Steps    []string    `json:"steps,omitempty"`
	Evidence []string    `json:"evidence,omitempty"`
	Members  []int       `json:"members,omitempty"`
	// Blockers are the nodes whose failure kept this one from starting.
	Blockers []int `json:"blockers,omitempty"`
}

type edge struct {
	From    int              `json:"from"`
	To      int              `json:"to"`
	Origin  plan.Origin      `json:"origin"`
	Reasons []diagram.Reason `json:"reasons"`
	Implied bool             `json:"implied,omitempty"`
}

// dataOf describes a diagram whose sheets are drawn as folded.
func dataOf(whole *diagram.Graph, folded []*diagram.Graph) *data {
	d := &data{Nodes: []*node{}, Edges: []edge{}, ids: map[*diagram.Node]int{}, byStep: map[string]int{}}
	sheets := whole.Sheets()
	for s, g := range sheets {
		for i := range g.Nodes {
			if n := &g.Nodes[i]; n.Outside == "" {
				d.Nodes[d.add(g, n, s)].place(g.Sections[n.Section])
			}
		}
		for i := range g.Bookkeeping {
			d.add(g, &g.Bookkeeping[i], s)
		}
	}
	for s, g := range sheets {
		for i := range g.Nodes {
			if n := &g.Nodes[i]; n.Outside != "" {
				d.ids[n] = d.byStep[n.Steps[0].Key]
			}
		}
		d.addEdges(g, func(i int) int { return d.ids[&g.Nodes[i]] }, 0)
		d.addSheet(g, folded[s], s)
	}
	for n, id := range d.ids {
		if n.Outside == "" && n.Role != diagram.Release {
			d.tellSteps(whole, n, d.Nodes[id])
		}
	}
	d.linkReleases(whole)
	return d
}

func (d *data) add(g *diagram.Graph, n *diagram.Node, sheet int) int {
	id := len(d.Nodes)
	out := &node{
		Label: n.Label(), Name: n.Name, Release: g.Release, Status: g.Status(n), Outcome: string(n.Outcome),
		Unlisted: n.Barrier() || n.Role == diagram.Group, Sheet: sheet, Card: -1,
		Words: strings.Fields(strings.ToLower(strings.Join([]string{strings.Replace(n.Action(), " or ", " ", 1), g.Result(n), string(n.Outcome), n.Hook}, " "))),
	}
	if n.Role == diagram.Object {
		out.Kind, out.Namespace, out.Short = n.Kind, n.Namespace, n.Resource.ShortKinds()
		out.Group = cmp.Or(redact.Text(n.Resource.Group), "core")
	}
	out.fact("Release", g.Release)
	out.fact("Action", strings.Join(lo.Compact([]string{n.Action(), n.If}), ", "))
	out.fact("Outcome", g.Result(n))
	out.fact("Afterwards", n.Undo)
	if start, end := n.Span(); !start.IsZero() {
		out.fact("Took", text.Precise(end.Sub(start)))
	}
	out.fact("Source", n.Source)
	out.fact("Hook", n.Hook)
	if c := n.Change; c != nil {
		out.fact("Reason", redact.Text(c.Reason))
		// Once there has been a run, the dry run no longer matters.
		if c.Unchecked && (n.Outcome == "" || g.Simulated) {
			out.fact("Dry run", "not checked by the server")
		}
		if out.Diff = diff.Lines(c.Diff); len(out.Diff) > maxDiffLines {
			left := text.Count(len(out.Diff)-maxDiffLines, "line")
			out.Diff = append(out.Diff[:maxDiffLines], diff.Line{Sign: diff.Context, Text: "… " + left + " left out"})
		}
	}
	for _, s := range n.Steps {
		if _, taken := d.byStep[s.Key]; !taken || !n.Barrier() {
			d.byStep[s.Key] = id
		}
	}
	d.Nodes = append(d.Nodes, out)
	if n.Role != diagram.Group {
		d.ids[n] = id
	}
	return id
}

func (n *node) fact(name, value string) {
	if value != "" {
		n.Facts = append(n.Facts, [2]string{name, value})
	}
}

func (n *node) place(s diagram.Section) {
	if n.fact("Part of", s.Name); s.Failure {
		n.Sequel = s.Name
	}
}

// addEdges adds the edges that have an end with an id of at least least.
func (d *data) addEdges(g *diagram.Graph, idOf func(int) int, least int) {
	for i, e := range slices.Concat(g.Edges, g.Implied) {
		if from, to := idOf(e.From), idOf(e.To); max(from, to) >= least {
			d.Edges = append(d.Edges, edge{from, to, e.Origin, e.Reasons, i >= len(g.Edges)})
		}
	}
}

// addSheet gives each node of g the card that shows it in the picture of folded, and adds the groups.
func (d *data) addSheet(g, folded *diagram.Graph, sheet int) {
	ids, firstGroup := make([]int, len(folded.Nodes)), len(d.Nodes)
	for i := range folded.Nodes {
		n := &folded.Nodes[i]
		members := lo.Map(lo.CoalesceSliceOrEmpty(n.Members, []int{i}), func(m, _ int) int { return d.ids[&g.Nodes[m]] })
		if ids[i] = members[0]; n.Role == diagram.Group {
			ids[i] = d.add(folded, n, sheet)
			d.Nodes[ids[i]].Members, d.Nodes[ids[i]].Card = members, ids[i]
		}
		for _, m := range members {
			if d.Nodes[m].Sheet == sheet {
				d.Nodes[m].Card = ids[i]
			}
		}
	}
	d.addEdges(folded, func(i int) int { return ids[i] }, firstGroup)
	d.Sheets = append(d.Sheets, ids)
}

func (d *data) tellSteps(g *diagram.Graph, n *diagram.Node, out *node) {
	for _, s := range n.Steps {
		out.Steps = append(out.Steps, d.describe(g, s))
		if !g.Simulated {
			out.Evidence = append(out.Evidence, evidenceOf(s.Ran)...)
		}
		for _, key := range s.Blockers {
			if by, ok := d.byStep[key]; ok && !s.Cleanup && d.Nodes[by] != out && !slices.Contains(out.Blockers, by) {
				out.Blockers = append(out.Blockers, by)
			}
		}
	}
}

// linkReleases gives each release of an overview its objects, and the releases that block them.
func (d *data) linkReleases(whole *diagram.Graph) {
	releaseOf := map[int]int{}
	for i := range whole.Nodes {
		if n := &whole.Nodes[i]; n.Role == diagram.Release {
			release := d.Nodes[d.ids[n]]
			release.Kind, release.Opens = "release", 1+slices.Index(whole.Parts, n.Part)
			releaseOf[release.Opens] = d.ids[n]
		}
	}
	for id, n := range d.Nodes {
		if n.Sheet == 0 || n.Unlisted {
			continue
		}
		release := d.Nodes[releaseOf[n.Sheet]]
		if n.Card >= 0 {
			release.Members = append(release.Members, id)
		}
		for _, by := range n.Blockers {
			if other := d.Nodes[by].Sheet; other != 0 && other != n.Sheet && !slices.Contains(release.Blockers, releaseOf[other]) {
				release.Blockers = append(release.Blockers, releaseOf[other])
			}
		}
	}
}

// name gives a node's label, after its release if the plan has many.
func (n *node) name() string { return strings.TrimPrefix(n.Release+": ", ": ") + n.Label }

// describe gives "track-readiness: failed, 14.2s, 2 attempts".
func (d *data) describe(g *diagram.Graph, s diagram.Step) string {
	line := s.Title
	if s.Ran.Unneeded {
		return line + ": not needed"
	}
	if s.Ran.Outcome != "" {
		line += ": " + g.Word(s.Ran.Outcome)
	}
	if !s.Ran.Started.IsZero() {
		line += ", " + text.Precise(s.Ran.Ended.Sub(s.Ran.Started))
	}
	if s.Ran.Attempts > 1 {
		line += ", " + text.Count(s.Ran.Attempts, "attempt")
	}
	if s.Ran.Outcome != plan.Skipped {
		return line
	}
	if id, ok := d.byStep[lo.FirstOrEmpty(s.Blockers)]; ok && len(s.Blockers) > 0 {
		by := d.Nodes[id]
		return fmt.Sprintf("%s, because %s %s", line, by.name(), lo.Ternary(by.Outcome == string(plan.Failed), g.Word(plan.Failed), "did not finish"))
	}
	return line + ", because the run had stopped"
}

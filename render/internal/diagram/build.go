package diagram

import (
	"fmt"
	"slices"
	"strings"

	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

// Options selects a view.
type Options struct {
	// Operations gives each operation a node of its own.
	Operations bool
	// Records keeps the record operations that the view by resource folds away.
	Records bool
	Focus   []resource.Selector
	Result  *plan.Result
	Title   string
}

// Build makes the view of a valid plan.
func Build(p *plan.Plan, opts Options) (*Graph, error) {
	ran := runOf(p, opts.Result)
	p, err := Focus(p, opts.Focus)
	if err != nil {
		return nil, err
	}
	m := merge(p, opts, ran)
	g := &Graph{Title: redact.Text(opts.Title), Nodes: m.nodes, Edges: m.edges(p)}
	if g.Title == "" {
		g.Title = Heading(p)
	}
	g.placeInSections(m.phases)
	g.contract(m.junction)
	g.tidy()
	g.houseGates()
	g.markCritical(ran.path)
	for i := range g.Nodes {
		n := &g.Nodes[i]
		n.Focused = n.Role == Object && matches(opts.Focus, n.Resource)
	}
	g.Summary = g.summarise(opts)
	return g, nil
}

// Heading names a plan: "Upgrade shop in prod, revision 4".
func Heading(p *plan.Plan) string {
	line := "Plan"
	if p.Action != "" {
		line = strings.ToUpper(string(p.Action[:1])) + string(p.Action[1:])
	}
	if p.Release.Name != "" {
		line += " " + p.Release.Name
	}
	if p.Release.Namespace != "" {
		line += " in " + p.Release.Namespace
	}
	if p.Release.Revision > 0 {
		line += fmt.Sprintf(", revision %d", p.Release.Revision)
	}
	return redact.Text(line)
}

func (g *Graph) summarise(opts Options) string {
	objects := map[resource.ID]bool{}
	for i := range g.Nodes {
		if g.Nodes[i].Role == Object {
			objects[g.Nodes[i].Resource] = true
		}
	}
	line := text.Count(len(objects), "resource")
	if opts.Operations {
		line += ", " + text.Count(len(g.Nodes), "operation")
	}
	if len(opts.Focus) > 0 {
		names := make([]string, len(opts.Focus))
		for i, s := range opts.Focus {
			names[i] = s.String()
		}
		line += " around " + redact.Text(strings.Join(names, ", "))
	}
	return line
}

// placeInSections gives each node the section of its phase. The run's own
// phases come in their order, and an embedder's before the record that ends it.
func (g *Graph) placeInSections(phases []operation.Phase) {
	known := []operation.Phase{
		operation.PhaseBegin, operation.PhasePre, operation.PhaseMain,
		operation.PhasePost, operation.PhasePrune, operation.PhaseCleanup,
	}
	index := map[operation.Phase]int{}
	for _, phase := range slices.Concat(known, phases, []operation.Phase{operation.PhaseEnd}) {
		if _, ok := index[phase]; !ok && phase != operation.PhaseEnd {
			index[phase] = len(g.Sections)
			g.Sections = append(g.Sections, Section{Name: redact.Text(string(phase))})
		}
	}
	index[operation.PhaseEnd] = len(g.Sections)
	g.Sections = append(g.Sections, Section{Name: string(operation.PhaseEnd)})
	for i := range g.Nodes {
		n := &g.Nodes[i]
		n.Section = index[phases[i]]
		if s := &g.Sections[n.Section]; n.Hook != "" && s.Note == "" {
			s.Note = n.Hook + " hooks"
		}
	}
	pre := &g.Sections[index[operation.PhasePre]]
	movedAhead := func(n Node) bool { return n.Role == Object && n.Hook == "" && n.Section == index[operation.PhasePre] }
	if pre.Note != "" && slices.ContainsFunc(g.Nodes, movedAhead) {
		pre.Note += " and what they need"
	}
	g.Sections[index[operation.PhaseMain]].Note = ""
}

// houseGates gives a gate the namespace of its neighbours, if they have only one.
func (g *Graph) houseGates() {
	around := map[int]map[string]bool{}
	for _, e := range g.Edges {
		for _, pair := range [][2]int{{e.From, e.To}, {e.To, e.From}} {
			gate, other := &g.Nodes[pair[0]], &g.Nodes[pair[1]]
			if gate.Role == Gate && other.Section == gate.Section && other.Namespace != "" {
				if around[pair[0]] == nil {
					around[pair[0]] = map[string]bool{}
				}
				around[pair[0]][other.Namespace] = true
			}
		}
	}
	for gate, namespaces := range around {
		for namespace := range namespaces {
			if len(namespaces) == 1 {
				g.Nodes[gate].Namespace = namespace
			}
		}
	}
}

// markCritical marks the edges between the nodes that follow each other on the path.
func (g *Graph) markCritical(path []plan.Step) {
	nodeOf := map[string]int{}
	for i := range g.Nodes {
		for _, s := range g.Nodes[i].Steps {
			if s.Critical && !s.Cleanup {
				nodeOf[s.Ran.Operation] = i
			}
		}
	}
	next, last := map[[2]int]bool{}, -1
	for _, s := range path {
		if n, ok := nodeOf[s.Operation]; ok {
			g.Nodes[n].Critical = true
			next[[2]int{last, n}], last = true, n
		}
	}
	for i, e := range g.Edges {
		g.Edges[i].Critical = next[[2]int{e.From, e.To}]
	}
}

// AddFailure appends a failure plan as one more section.
func (g *Graph) AddFailure(failure *Graph) {
	if len(failure.Nodes) == 0 {
		return
	}
	base, section := len(g.Nodes), len(g.Sections)
	g.Sections = append(g.Sections, Section{Name: "failure plan", Note: "runs after the failure", Failure: true})
	for _, n := range failure.Nodes {
		n.Section, n.Critical = section, false
		if n.Role == Boundary {
			n.Role = Gate
		}
		g.Nodes = append(g.Nodes, n)
	}
	shift := func(to, from []Edge) []Edge {
		for _, e := range from {
			e.From, e.To, e.Critical = e.From+base, e.To+base, false
			to = append(to, e)
		}
		return to
	}
	g.Edges, g.Implied = shift(g.Edges, failure.Edges), shift(g.Implied, failure.Implied)
}

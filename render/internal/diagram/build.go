package diagram

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/planrun/planrun/internal/redact"
	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

// Options selects what a diagram shows.
type Options struct {
	// Operations gives each operation a node of its own.
	Operations bool
	Focus      []resource.Selector
	Result     *plan.Result
	// Simulated says that Result is that of a what-if.
	Simulated bool
	// Sequels are the plans that follow a failure, in their order.
	Sequels []Sequel
	Title   string

	// records keeps the nodes that write the plan's own revision.
	records bool
	// stacked says that the plan is a part of one for many releases.
	stacked bool
}

// Sequel is a failure plan or a rollback. It is drawn as one more section.
type Sequel struct {
	Name   string
	Plan   *plan.Plan
	Result *plan.Result
	// Undoes marks a rollback, which an overview notes on each release that it takes back.
	Undoes bool
}

// Build makes the diagram of a valid plan.
func Build(p *plan.Plan, opts Options) (*Graph, error) {
	ran := runOf(p, opts.Result, "")
	p, err := Focus(p, opts.Focus)
	if err != nil {
		return nil, err
	}
	var g *Graph
	if opts.stacked = len(p.Parts) > 0; opts.stacked {
		g = buildStack(p, opts, ran)
	} else {
		g = buildRelease(p, opts, ran)
	}
	g.Title, g.Simulated = cmp.Or(redact.Text(opts.Title), g.Title), opts.Simulated
	if len(opts.Focus) > 0 {
		g.Summary += " around " + redact.Text(strings.Join(lo.Map(opts.Focus, func(s resource.Selector, _ int) string { return s.String() }), ", "))
	}
	byTarget := lo.KeyBy(g.Parts, func(part *Graph) operation.Target { return part.target })
	for i, sequel := range opts.Sequels {
		ran := runOf(sequel.Plan, sequel.Result, fmt.Sprint(i, " "))
		ran.path, ran.critical = nil, nil
		for _, part := range sequel.Plan.Split() {
			after := buildRelease(part, Options{Operations: opts.Operations, Result: &plan.Result{}, records: true}, ran)
			cmp.Or(byTarget[part.Target()], g).append(after, Section{Name: sequel.Name, Failure: true})
			at := slices.IndexFunc(g.Nodes, func(n Node) bool { return n.Role == Release && n.Part.target == part.Target() })
			if sequel.Undoes && at >= 0 && len(part.Operations) > 0 {
				g.Nodes[at].Undo = sequel.Name + " " + string(outcomeOf(lo.Map(part.Operations, func(op operation.Operation, _ int) Step { return ran.stepOf(op) })))
			}
		}
	}
	return g, nil
}

func buildRelease(p *plan.Plan, opts Options, ran run) *Graph {
	m := merge(p, opts, ran)
	g := &Graph{Title: Heading(p), Nodes: m.nodes, Edges: m.edges(p), Bookkeeping: m.bookkeeping, Simulated: opts.Simulated, target: p.Target()}
	g.placeInSections(m.phases)
	g.contract(m.junction)
	g.tidy()
	g.namespaceGates()
	g.markCritical(ran)
	if opts.Operations {
		g.Summary = ", " + text.Count(lo.CountBy(g.Nodes, func(n Node) bool { return n.Outside == "" }), "operation")
	}
	if opts.Result == nil && len(opts.Focus) == 0 {
		g.append(failureHooks(p), Section{Name: "on failure", Note: "only if the run fails", Failure: true})
	}
	for i := range g.Nodes {
		n := &g.Nodes[i]
		n.Focused = n.Role == Object && n.Outside == "" && matches(opts.Focus, n.Resource)
	}
	g.Summary = text.Count(g.objects(), "resource") + g.Summary
	return g
}

// failureHooks gives the objects that a failure would create. They have no operation until one happens.
func failureHooks(p *plan.Plan) *Graph {
	g := &Graph{}
	for _, c := range p.OnFailure() {
		n := nodeOf(operation.Operation{Resource: c.Resource, Hook: resource.OnFailure})
		n.Verb, n.Source, n.Change = string(plan.HookRun), redact.Text(c.Source.String()), &c
		g.Nodes = append(g.Nodes, n)
	}
	return g
}

// Heading names a plan: "Upgrade shop in prod, revision 4".
func Heading(p *plan.Plan) string {
	line := "Plan"
	if p.Action != "" {
		line = strings.ToUpper(string(p.Action[:1])) + string(p.Action[1:])
	}
	add := func(lead, value string) {
		if value != "" {
			line += lead + value
		}
	}
	add(" ", p.Release.Name)
	add(" in ", p.Release.Namespace)
	add(" on ", p.Cluster)
	if p.Release.Revision > 0 {
		add(", revision ", strconv.Itoa(p.Release.Revision))
	}
	if len(p.Parts) > 0 {
		add(" of ", text.Count(len(p.Parts), "release"))
	}
	if clusters := len(lo.UniqBy(p.Parts, func(part *plan.Plan) string { return part.Cluster })); clusters > 1 {
		add(" on ", text.Count(clusters, "cluster"))
	}
	return redact.Text(line)
}

func (g *Graph) objects() int {
	return len(lo.FilterSliceToMap(g.Nodes, func(n Node) (resource.ID, bool, bool) { return n.Resource, true, n.Role == Object && n.Outside == "" }))
}

// placeInSections gives each node the section of its phase. The run's own
// phases come in their order, and an embedder's before the record that ends it.
func (g *Graph) placeInSections(phases []operation.Phase) {
	known := []operation.Phase{
		operation.PhaseBegin, operation.PhasePre, operation.PhaseMain,
		operation.PhasePost, operation.PhasePrune, operation.PhaseCleanup,
	}
	index := map[operation.Phase]int{}
	g.Sections = []Section{{Name: "other releases", Outside: true}}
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
		if n.Outside != "" {
			continue
		}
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

// namespaceGates draws a barrier in the namespace of its neighbours, if they have only one.
func (g *Graph) namespaceGates() {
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

// append adds another diagram as one more section.
func (g *Graph) append(other *Graph, as Section) {
	if len(other.Nodes) == 0 {
		return
	}
	base, section := len(g.Nodes), len(g.Sections)
	g.Sections = append(g.Sections, as)
	for _, n := range other.Nodes {
		n.Section = section
		if n.Role == Boundary {
			n.Role = Gate
		}
		g.Nodes = append(g.Nodes, n)
	}
	shift := func(to, from []Edge) []Edge {
		for _, e := range from {
			e.From, e.To = e.From+base, e.To+base
			to = append(to, e)
		}
		return to
	}
	g.Edges, g.Implied = shift(g.Edges, other.Edges), shift(g.Implied, other.Implied)
}

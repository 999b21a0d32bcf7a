// Package diagram reduces a plan to what a person is shown: nodes in sections,
// and only the edges that say something. Every format draws the same diagram.
// Its strings have been through redact.Text, and it holds no manifest.
package diagram

import (
	"maps"
	"slices"
	"time"

	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/resource"
)

// Graph is a plan as it is shown. Nodes are sorted by section and, within one,
// in an order in which they can run.
type Graph struct {
	Title, Summary string
	Sections       []Section
	Nodes          []Node
	Edges          []Edge
	// Implied holds the edges that a longer path makes redundant.
	Implied []Edge
	// Simulated says that the outcomes are those of a what-if.
	Simulated bool
}

// Section is a phase, or the failure plan.
type Section struct {
	Name, Note string
	Failure    bool
}

// Role is what a node stands for.
type Role int

// The roles.
const (
	// Object is a resource, or one operation on it.
	Object Role = iota
	// Task is an operation that has no resource.
	Task
	// Gate is a barrier within a section.
	Gate
	// Boundary is a barrier between two sections.
	Boundary
	// Group stands for the many nodes of a plan too large to draw.
	Group
)

// Node is one box of the drawing.
type Node struct {
	Role    Role
	Section int
	// Resource is as the plan has it; Kind, Namespace and Name are fit to show.
	Resource              resource.ID
	Kind, Namespace, Name string
	// Verb is what happens to the object: an effect, or an operation's kind.
	Verb        string
	Destructive bool
	Hook        string
	Source      string
	Change      *plan.Change
	Steps       []Step
	// Members names what a Group holds.
	Members []string

	Outcome           plan.Outcome
	Critical, Focused bool
}

// Step is one operation of a node, and how it ran if it did.
type Step struct {
	Title string
	Waits bool
	// Cleanup marks a deletion that follows the node's real work.
	Cleanup  bool
	Critical bool
	Ran      plan.Step
}

// Edge makes To wait for From.
type Edge struct {
	From, To int
	Origin   plan.Origin
	Reasons  []Reason
	Critical bool
	// firm marks a dependency that no path between operations implies. A path
	// between their nodes may only look as if it did: "exists" is not "ready".
	firm bool
}

// Reason is why an edge is there.
type Reason struct{ Text, Source string }

// String gives the reason and its line.
func (r Reason) String() string {
	if r.Source == "" {
		return r.Text
	}
	return r.Text + " (" + r.Source + ")"
}

// Label gives the node's name in full: "Deployment shop/api".
func (n *Node) Label() string {
	switch {
	case n.Kind == "":
		return n.Name
	case n.Role == Group:
		return n.Kind + " (" + n.Name + ")"
	}
	return resource.ID{Kind: n.Kind, Namespace: n.Namespace, Name: n.Name}.String()
}

// Barrier reports whether the node only joins edges.
func (n *Node) Barrier() bool { return n.Role == Gate || n.Role == Boundary }

// Span is when the node's own work began and ended; both are zero if it never ran.
func (n *Node) Span() (start, end time.Time) {
	for _, s := range n.Steps {
		if s.Cleanup || s.Ran.Started.IsZero() {
			continue
		}
		if start.IsZero() || s.Ran.Started.Before(start) {
			start = s.Ran.Started
		}
		if s.Ran.Ended.After(end) {
			end = s.Ran.Ended
		}
	}
	return start, end
}

// Word names an outcome, as a prediction if it is one.
func (g *Graph) Word(o plan.Outcome) string {
	switch {
	case g.Simulated && o == plan.Failed:
		return "fails"
	case g.Simulated && o == plan.Succeeded:
		return "not blocked"
	case g.Simulated && o == plan.Cancelled:
		return "unfinished"
	}
	return string(o)
}

// Status gives the node's verb and, if it has one, its outcome.
func (g *Graph) Status(n *Node) string {
	switch {
	case n.Outcome == "" || n.Barrier():
		return n.Verb
	case n.Verb == "":
		return g.Word(n.Outcome)
	}
	return n.Verb + ", " + g.Word(n.Outcome)
}

// Contains reports whether e says no more than that an object waits for its Namespace.
func (g *Graph) Contains(e Edge) bool {
	from, to := g.Nodes[e.From].Resource, g.Nodes[e.To].Resource
	return e.Origin == plan.Inferred && from.Group == "" && from.Kind == "Namespace" && from.Name == to.Namespace
}

// Phased reports whether e says no more than that one section follows another.
func (g *Graph) Phased(e Edge) bool {
	from, to := &g.Nodes[e.From], &g.Nodes[e.To]
	return from.Role == Boundary || to.Role == Boundary || e.Origin == plan.Structural && from.Section < to.Section
}

// Follows reports, for each section, whether it waits for an earlier one.
func (g *Graph) Follows() []bool {
	follows := make([]bool, len(g.Sections))
	for _, e := range g.Edges {
		if from, to := &g.Nodes[e.From], &g.Nodes[e.To]; from.Section < to.Section && g.Phased(e) {
			follows[to.Section] = true
		}
	}
	return follows
}

// Frame is the nodes of one namespace in one section.
type Frame struct {
	Namespace string
	Nodes     []int
}

// Frames groups the nodes of each section by namespace, those without one first.
func (g *Graph) Frames() [][]Frame {
	bySection := make([]map[string][]int, len(g.Sections))
	for i := range g.Nodes {
		n := &g.Nodes[i]
		if bySection[n.Section] == nil {
			bySection[n.Section] = map[string][]int{}
		}
		bySection[n.Section][n.Namespace] = append(bySection[n.Section][n.Namespace], i)
	}
	out := make([][]Frame, len(g.Sections))
	for s, byName := range bySection {
		for _, name := range slices.Sorted(maps.Keys(byName)) {
			out[s] = append(out[s], Frame{name, byName[name]})
		}
	}
	return out
}

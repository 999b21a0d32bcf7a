// Package diagram reduces a plan to what a person is shown: nodes in sections,
// and only the edges that say something. Every format draws the same diagram.
// Its strings have been through redact.Text, and it holds no manifest.
package diagram

import (
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/planrun/planrun/operation"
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
	// Bookkeeping holds the operations that are folded away, for a timeline to show.
	Bookkeeping []Node
	// Parts is set on the overview of a plan for many releases, and holds the diagram of each.
	Parts []*Graph
	// Release is set on such a part: see [ReleaseName].
	Release string
	target  operation.Target
}

// Section is a phase, a plan that follows a failure, or in an overview a cluster.
type Section struct {
	Name, Note string
	// Failure marks what runs only after a failure.
	Failure bool
	// Outside marks the objects of other releases, which are drawn only beside what waits for them.
	Outside bool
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
	// Release stands for a release in an overview.
	Release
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
	// If is the condition of a node whose operations are all conditional.
	If string
	// MayRecreate marks an update that becomes a delete and a create if the server refuses it.
	MayRecreate bool
	// Outside names the other release that the object belongs to.
	Outside string
	// Members is set on each node of a folded graph: the nodes of the whole graph that it stands for.
	Members []int
	// Part is the diagram of a Release's objects.
	Part *Graph
	// Undo says how the rollback of a Release ended.
	Undo string

	Outcome           plan.Outcome
	Critical, Focused bool
}

// Step is one operation of a node, and how it ran if it did.
type Step struct {
	// Key is unique among the steps of a diagram, its parts and its sequels.
	Key   string
	Title string
	Waits bool
	// Cleanup marks a deletion that follows the node's real work.
	Cleanup  bool
	Critical bool
	Ran      plan.Step
	// Blockers holds the keys of the steps whose failure kept this one from starting.
	Blockers []string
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
type Reason struct {
	Text   string `json:"text"`
	Source string `json:"source,omitempty"`
}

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
	case n.Role == Release:
		return "release " + n.Part.Release
	case n.Kind == "":
		return n.Name
	case n.Role == Group:
		return n.Kind + " (" + n.Name + ")"
	}
	return resource.ID{Kind: n.Kind, Namespace: n.Namespace, Name: n.Name}.String()
}

// ShortLabel is [Node.Label] without what the boxes round the node say: "Deployment api".
func (n *Node) ShortLabel() string {
	if n.Role == Release {
		return "release " + n.Name
	}
	return strings.TrimSpace(n.Kind + " " + n.Name)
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

// Result words a node's outcome, and is empty if it has none.
func (g *Graph) Result(n *Node) string {
	if n.If != "" && n.Steps[0].Ran.Unneeded {
		return "not needed"
	}
	return g.Word(n.Outcome)
}

// Status gives the node's verb, its condition and its outcome, as far as it has them.
func (g *Graph) Status(n *Node) string {
	if n.Barrier() {
		return n.Verb
	}
	return strings.Join(lo.Compact([]string{n.Action(), n.If, g.Result(n), n.Undo}), ", ")
}

// Action gives the node's verb, and what may happen instead.
func (n *Node) Action() string {
	if n.MayRecreate {
		return n.Verb + " or recreate"
	}
	return n.Verb
}

// Contains reports whether e says no more than that an object waits for its Namespace.
func (g *Graph) Contains(e Edge) bool {
	from, to := g.Nodes[e.From].Resource, g.Nodes[e.To].Resource
	return e.Origin == plan.Inferred && from.Group == "" && from.Kind == "Namespace" && from.Name == to.Namespace
}

// Phased reports whether e says no more than that one section follows another.
func (g *Graph) Phased(e Edge) bool {
	from, to := &g.Nodes[e.From], &g.Nodes[e.To]
	if g.Parts != nil || from.Outside != "" {
		return false
	}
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

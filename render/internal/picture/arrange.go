package picture

import (
	"cmp"
	"maps"
	"slices"

	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render/internal/diagram"
	"github.com/planrun/planrun/render/internal/layout"
)

// maxFanOut is how many arrows may leave something that nearly everything waits
// for. Beyond that a Namespace's card says it in words, and a barrier is repeated.
const maxFanOut = 4

// room is one namespace within one section: a frame with a layout of its own.
type room struct {
	namespace string
	cards     []card
	links     []layout.Link
	// edges holds, for each link, its index among the graph's edges.
	edges   []int
	drawing layout.Drawing
}

type address struct {
	section   int
	namespace string
}

// seat identifies a card within a room: by its node and, for a stand-in that is
// drawn for one edge alone, by that edge's number, counted from one.
type seat struct{ node, edge int }

func (s seat) compare(o seat) int {
	return cmp.Or(cmp.Compare(s.node, o.node), cmp.Compare(s.edge, o.edge))
}

// furnish assigns each node and edge to the room of a section and namespace. An
// edge between two rooms gets a stand-in for one end, so that no line has to
// cross the whole picture.
func (a *artist) furnish() {
	g := a.g
	drawn, contained := a.drawnEdges()
	homes, detached := a.homes(drawn), a.detached(drawn)

	addressOf := func(n int) address { return address{g.Nodes[n].Section, homes[n]} }
	rooms, members := map[address]*room{}, map[address]map[seat]bool{}
	for n := range g.Nodes {
		if at := addressOf(n); g.Nodes[n].Role != diagram.Boundary && g.Nodes[n].Outside == "" {
			if rooms[at] == nil {
				rooms[at], members[at] = &room{namespace: at.namespace}, map[seat]bool{}
			}
			members[at][seat{node: n}] = true
		}
	}
	abroad := make([]int, len(g.Nodes))
	for _, i := range drawn {
		if e := g.Edges[i]; addressOf(e.From) != addressOf(e.To) {
			abroad[e.From]++
			abroad[e.To]++
		}
	}
	ends := map[int][2]seat{}
	for _, i := range drawn {
		e := g.Edges[i]
		at, from, to := addressOf(e.To), seat{node: e.From}, seat{node: e.To}
		if detached[i] {
			from.edge = i + 1
		} else if abroad[e.To] > abroad[e.From] && g.Nodes[e.From].Outside == "" {
			// The end with more edges to other rooms gets the stand-in, since one serves all of them.
			at = addressOf(e.From)
		}
		members[at][from], members[at][to], ends[i] = true, true, [2]seat{from, to}
		rooms[at].edges = append(rooms[at].edges, i)
	}

	a.rooms = make([][]*room, len(g.Sections))
	for at, r := range rooms {
		seats := slices.SortedFunc(maps.Keys(members[at]), seat.compare)
		for _, s := range seats {
			r.cards = append(r.cards, a.card(s.node, at, s.edge != 0 || addressOf(s.node) != at, contained[s.node]))
		}
		for _, i := range r.edges {
			from, _ := slices.BinarySearchFunc(seats, ends[i][0], seat.compare)
			to, _ := slices.BinarySearchFunc(seats, ends[i][1], seat.compare)
			r.links = append(r.links, layout.Link{From: from, To: to, Class: classOf(g.Edges[i])})
		}
		a.rooms[at.section] = append(a.rooms[at.section], r)
	}
	for _, section := range a.rooms {
		slices.SortFunc(section, func(x, y *room) int {
			return cmp.Or(cmp.Compare(len(y.cards), len(x.cards)), cmp.Compare(x.namespace, y.namespace))
		})
	}
}

// drawnEdges leaves out the edges that the frames already show. It also counts,
// for each Namespace, the objects whose edge from it was left out.
func (a *artist) drawnEdges() (drawn []int, contained map[int]int) {
	contained = map[int]int{}
	for _, e := range a.g.Edges {
		if a.g.Contains(e) && a.g.Nodes[e.From].Outside == "" {
			contained[e.From]++
		}
	}
	maps.DeleteFunc(contained, func(_, count int) bool { return count <= maxFanOut })
	for i, e := range a.g.Edges {
		if !a.g.Phased(e) && (!a.g.Contains(e) || contained[e.From] == 0) {
			drawn = append(drawn, i)
		}
	}
	return drawn, contained
}

// detached picks the edges that get a stand-in of their own: those by which an
// inferred barrier would tie many otherwise separate workloads into one knot.
func (a *artist) detached(drawn []int) map[int]bool {
	waits, spokes, out := map[int]int{}, map[int][]int{}, map[int]bool{}
	for _, i := range drawn {
		waits[a.g.Edges[i].To]++
	}
	for _, i := range drawn {
		if e := a.g.Edges[i]; a.g.Nodes[e.From].Role == diagram.Gate && e.Origin == plan.Inferred && waits[e.To] > 1 {
			spokes[e.From] = append(spokes[e.From], i)
		}
	}
	for _, edges := range spokes {
		for _, i := range edges {
			out[i] = len(edges) > maxFanOut
		}
	}
	return out
}

// homes gives the namespace in whose frame each node is drawn. A cluster-scoped object
// goes where it is most used: a ClusterRoleBinding is easier to read beside its ServiceAccount.
func (a *artist) homes(drawn []int) []string {
	nodes := a.g.Nodes
	homes, next := make([]string, len(nodes)), make([][]int, len(nodes))
	for n := range nodes {
		homes[n] = nodes[n].Namespace
	}
	for _, e := range a.g.Edges {
		if a.g.Contains(e) && nodes[e.From].Section == nodes[e.To].Section {
			homes[e.From] = nodes[e.To].Namespace
		}
	}
	for _, i := range drawn {
		if e := a.g.Edges[i]; nodes[e.From].Section == nodes[e.To].Section {
			next[e.From], next[e.To] = append(next[e.From], e.To), append(next[e.To], e.From)
		}
	}
	seen := make([]bool, len(nodes))
	for start := range nodes {
		if seen[start] || homes[start] != "" {
			continue
		}
		seen[start] = true
		party, votes, best := []int{start}, map[string]int{}, ""
		for i := 0; i < len(party); i++ {
			for _, n := range next[party[i]] {
				if home := homes[n]; home != "" {
					if votes[home]++; votes[home] > votes[best] {
						best = home
					}
				} else if !seen[n] {
					seen[n], party = true, append(party, n)
				}
			}
		}
		for _, n := range party {
			homes[n] = best
		}
	}
	return homes
}

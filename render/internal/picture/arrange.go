package picture

import (
	"cmp"
	"maps"
	"slices"

	"github.com/planrun/planrun/render/internal/layout"
	"github.com/planrun/planrun/render/internal/view"
)

// maxNamespaceEdges is how many arrows may leave a Namespace for its own objects.
// Beyond that the Namespace's card says it in words.
const maxNamespaceEdges = 4

// room is one namespace within one section: a frame with a layout of its own.
type room struct {
	namespace string
	cards     []card
	links     []layout.Link
	// edges holds, for each link, its index among the graph's edges.
	edges   []int
	drawing layout.Drawing
}

// furnish shares the nodes and edges out among the rooms of each section. An
// edge between two rooms gets a stand-in for one end, so that no line has to
// cross the whole picture.
func (a *artist) furnish() {
	g := a.g
	drawn, contained := a.drawnEdges()
	homes := a.homes(drawn)

	type address struct {
		section   int
		namespace string
	}
	addressOf := func(n int) address { return address{g.Nodes[n].Section, homes[n]} }
	rooms, members := map[address]*room{}, map[address]map[int]bool{}
	for n := range g.Nodes {
		if at := addressOf(n); g.Nodes[n].Role != view.Boundary {
			if rooms[at] == nil {
				rooms[at], members[at] = &room{namespace: at.namespace}, map[int]bool{}
			}
			members[at][n] = true
		}
	}
	abroad := make([]int, len(g.Nodes))
	for _, i := range drawn {
		if e := g.Edges[i]; addressOf(e.From) != addressOf(e.To) {
			abroad[e.From]++
			abroad[e.To]++
		}
	}
	for _, i := range drawn {
		e := g.Edges[i]
		// The busier end travels, since its one stand-in serves all of its edges.
		at := addressOf(e.To)
		if abroad[e.To] > abroad[e.From] {
			at = addressOf(e.From)
		}
		members[at][e.From], members[at][e.To] = true, true
		rooms[at].edges = append(rooms[at].edges, i)
	}

	a.rooms = make([][]*room, len(g.Sections))
	for at, r := range rooms {
		nodes := slices.Sorted(maps.Keys(members[at]))
		for _, n := range nodes {
			r.cards = append(r.cards, a.card(n, r.namespace, addressOf(n) != at, contained[n]))
		}
		for _, i := range r.edges {
			e := g.Edges[i]
			from, _ := slices.BinarySearch(nodes, e.From)
			to, _ := slices.BinarySearch(nodes, e.To)
			r.links = append(r.links, layout.Link{From: from, To: to, Class: classOf(e)})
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
		if a.g.Contains(e) {
			contained[e.From]++
		}
	}
	maps.DeleteFunc(contained, func(_, count int) bool { return count <= maxNamespaceEdges })
	for i, e := range a.g.Edges {
		if !a.g.Phased(e) && (!a.g.Contains(e) || contained[e.From] == 0) {
			drawn = append(drawn, i)
		}
	}
	return drawn, contained
}

// homes gives each node's room. What has no namespace goes where it is most
// used: a ClusterRoleBinding is easier to read beside its ServiceAccount.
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

package diagram

import (
	"maps"
	"slices"
)

// Box is a frame round nodes and further boxes: a cluster, a release, a section or a namespace.
type Box struct {
	Label string
	// Namespace is set on a namespace's box.
	Namespace string
	Nodes     []int
	Boxes     []Box
}

// Boxes gives a box for each section, which holds one for each of its namespaces.
func (g *Graph) Boxes() []Box { return g.boxes(0) }

func (g *Graph) boxes(offset int) []Box {
	boxes, inside := make([]Box, len(g.Sections)), make([]map[string][]int, len(g.Sections))
	for s, section := range g.Sections {
		if boxes[s].Label, inside[s] = section.Name, map[string][]int{}; section.Note != "" {
			boxes[s].Label += ": " + section.Note
		}
	}
	for i := range g.Nodes {
		switch n := &g.Nodes[i]; {
		case n.Outside != "":
		case n.Namespace == "":
			boxes[n.Section].Nodes = append(boxes[n.Section].Nodes, offset+i)
		default:
			inside[n.Section][n.Namespace] = append(inside[n.Section][n.Namespace], offset+i)
		}
	}
	for s, byName := range inside {
		for _, name := range slices.Sorted(maps.Keys(byName)) {
			boxes[s].Boxes = append(boxes[s].Boxes, Box{Label: "namespace " + name, Namespace: name, Nodes: byName[name]})
		}
	}
	return boxes
}

// Empty reports whether the box holds nothing.
func (b Box) Empty() bool { return len(b.Nodes)+len(b.Boxes) == 0 }

// Nested gives g and its parts as one graph, with each release's box inside its
// cluster's. An edge between objects of two releases joins the objects themselves.
func (g *Graph) Nested() (*Graph, []Box) {
	flat := &Graph{Title: g.Title, Summary: g.Summary, Simulated: g.Simulated}
	offsets, byStep := map[*Graph]int{}, map[string]int{}
	for _, sheet := range g.Sheets() {
		offsets[sheet] = len(flat.Nodes)
		for _, n := range sheet.Nodes {
			for _, s := range n.Steps {
				if n.Outside == "" {
					byStep[s.Key] = len(flat.Nodes)
				}
			}
			flat.Nodes = append(flat.Nodes, n)
		}
	}
	for _, sheet := range g.Sheets() {
		for _, e := range sheet.Edges {
			from := &sheet.Nodes[e.From]
			if e.From, e.To = e.From+offsets[sheet], e.To+offsets[sheet]; from.Outside != "" {
				e.From = byStep[from.Steps[0].Key]
			}
			flat.Edges = append(flat.Edges, e)
		}
	}
	boxes := g.Boxes()
	for s := range boxes {
		cluster := &boxes[s]
		cluster.Nodes = slices.DeleteFunc(cluster.Nodes, func(i int) bool {
			offset, opens := offsets[g.Nodes[i].Part]
			if opens {
				cluster.Boxes = append(cluster.Boxes, Box{Label: "release " + g.Nodes[i].Name, Nodes: []int{i}, Boxes: g.Nodes[i].Part.boxes(offset)})
			}
			return opens
		})
	}
	return flat, boxes
}

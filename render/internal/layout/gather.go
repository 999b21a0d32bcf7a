package layout

import (
	"fmt"
	"image"
	"slices"
	"strings"
)

// minStack is the least number of items worth a frame.
const minStack = 3

// block is a vertex of the ranked layout: an item, a stack of items, or the
// place at which a wire passes through a rank.
type block struct {
	item  int
	stack *grid
	// passing marks a place that only a wire takes.
	passing, rigid bool
	size           image.Point
	in, out        []*block

	rank, place int
	// x is the left side and y the middle.
	x, y int
}

// wire is the links between two blocks, from the earlier to the later.
type wire struct {
	from, to  int
	class     int
	backwards bool
	links     []int
	// via holds a block in each rank, the ends included.
	via []*block
	// start and end shift the wire's ends from the middle of their blocks.
	start, end int
}

// gather makes one block of the items that have the very same links, so that
// thirty ConfigMaps of one Deployment need one arrow and not thirty.
func gather(items []Item, links []Link, width int) (blocks []*block, wires []*wire, loose []int) {
	ends := make([][]string, len(items))
	for _, l := range links {
		ends[l.From] = append(ends[l.From], fmt.Sprint(">", l.To, l.Class, l.From < l.To))
		ends[l.To] = append(ends[l.To], fmt.Sprint("<", l.From, l.Class, l.From < l.To))
	}
	keys, twins := make([]string, len(items)), map[string][]int{}
	for i := range items {
		slices.Sort(ends[i])
		keys[i] = strings.Join(ends[i], "")
		twins[keys[i]] = append(twins[keys[i]], i)
	}
	blockOf := make([]int, len(items))
	for i, item := range items {
		members := twins[keys[i]]
		switch {
		case keys[i] == "":
			loose = append(loose, i)
			continue
		case len(members) < minStack:
			blocks = append(blocks, &block{item: i, size: item.Size, rigid: item.Rigid})
		case members[0] == i:
			blocks = append(blocks, stackOf(items, slices.Clone(members), width))
		default:
			blockOf[i] = blockOf[members[0]]
			continue
		}
		blockOf[i] = len(blocks) - 1
	}
	byEnds := map[Link]*wire{}
	for i, l := range links {
		key := Link{blockOf[l.From], blockOf[l.To], l.Class}
		if byEnds[key] == nil {
			byEnds[key] = &wire{from: min(key.From, key.To), to: max(key.From, key.To), class: l.Class, backwards: key.From > key.To}
			wires = append(wires, byEnds[key])
		}
		byEnds[key].links = append(byEnds[key].links, i)
	}
	return blocks, wires, loose
}

// stackOf arranges members about as wide as tall, leaving room for a neighbour.
func stackOf(items []Item, members []int, width int) *block {
	sortByKey(items, members)
	g := newGrid(items, members, 1)
	for columns := 2; g.rows > 5 && g.size().Y*3 > g.size().X*2; columns++ {
		wider := newGrid(items, members, columns)
		if wider.size().X > width*3/4 {
			break
		}
		g = wider
	}
	return &block{stack: &g, rigid: true, size: g.size().Add(image.Pt(2*stackPad, 2*stackPad))}
}

// split finds the connected parts. Blocks keep their order.
func split(blocks []*block, wires []*wire) []*part {
	leader := make([]int, len(blocks))
	for i := range leader {
		leader[i] = i
	}
	find := func(i int) int {
		for leader[i] != i {
			leader[i], i = leader[leader[i]], leader[i]
		}
		return i
	}
	for _, w := range wires {
		a, b := find(w.from), find(w.to)
		leader[max(a, b)] = min(a, b)
	}
	var parts []*part
	partOf := make([]*part, len(blocks))
	for i, b := range blocks {
		if find(i) == i {
			partOf[i] = &part{}
			parts = append(parts, partOf[i])
		}
		p := partOf[find(i)]
		p.blocks = append(p.blocks, b)
	}
	for _, w := range wires {
		p := partOf[find(w.from)]
		w.via = []*block{blocks[w.from], blocks[w.to]}
		p.wires = append(p.wires, w)
	}
	return parts
}

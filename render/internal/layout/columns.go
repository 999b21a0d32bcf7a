package layout

import (
	"image"
	"slices"

	"github.com/samber/lo"
)

// turn is the room at the side of a row for wires that go on in the next.
const turn = 26

// shortPart is the most ranks that read better too wide than wrapped.
const shortPart = 4

// column is where a rank lies. Ranks that do not fit in one row go on in the next.
type column struct {
	left, right int
	row         int
	// gutter and edge are set on a row's last column: the y and the x along which
	// wires run back to the start of the next row.
	gutter, edge int
}

// setColumns gives each rank its x, wraps the ranks into rows, and moves each row below the last.
func (p *part) setColumns(width int) {
	widths, gaps, total := make([]int, len(p.ranks)), make([]int, len(p.ranks)), 0
	for r, rank := range p.ranks {
		widths[r], gaps[r] = widen(rank), gapBefore(rank)
		total += widths[r] + gaps[r]
	}
	margin := 0
	if len(p.ranks) <= shortPart {
		width = total
	} else if total > width {
		margin = turn
	}
	p.columns = make([]column, len(p.ranks))
	x, row, first, top := margin, 0, 0, 0
	for r, rank := range p.ranks {
		if r > first && x+gaps[r]+widths[r]+margin > width && canWrap(p.ranks[r-1], rank) {
			top = p.finishRow(first, r, top)
			x, row, first = margin, row+1, r
		} else {
			x += gaps[r]
		}
		p.columns[r] = column{left: x, right: x + widths[r], row: row}
		// Beside a wide stack, boxes line up on the side that has more wires.
		rightwards := 0
		for _, b := range rank {
			rightwards += len(b.out) - len(b.in)
		}
		for _, b := range rank {
			if b.x = x; len(b.in) == 0 || len(b.out) > 0 && rightwards > 0 {
				b.x += widths[r] - b.size.X
			}
		}
		x += widths[r]
		p.size.X = max(p.size.X, x+margin)
	}
	p.size.Y = p.finishRow(first, len(p.ranks), top)
}

// canWrap reports whether the wires between two ranks can share the one track
// that leads to the next row. They can if they all start, or all end, at one block.
func canWrap(left, right []*block) bool {
	count := func(rank []*block, side func(*block) []*block) int {
		return lo.CountBy(rank, func(b *block) bool { return len(side(b)) > 0 })
	}
	return count(left, after) == 1 || count(right, before) == 1
}

// finishRow moves ranks first to end-1 down to top, and gives the top of the next row.
func (p *part) finishRow(first, end, top int) int {
	blocks := slices.Concat(p.ranks[first:end]...)
	high, low := blocks[0].y, blocks[0].y
	for _, b := range blocks {
		high, low = min(high, b.y-b.size.Y/2), max(low, b.y+(b.size.Y+1)/2)
	}
	for _, b := range blocks {
		b.y += top - high
	}
	bottom := top + low - high
	if end == len(p.ranks) {
		return bottom
	}
	last := &p.columns[end-1]
	last.gutter, last.edge = bottom+18, last.right+turn-4
	return bottom + 36
}

// widen makes a rank's items equally wide, and gives the rank's width.
func widen(rank []*block) (width int) {
	common := 0
	for _, b := range rank {
		if width = max(width, b.size.X); !b.rigid {
			common = max(common, b.size.X)
		}
	}
	for _, b := range rank {
		if !b.rigid {
			b.size.X = common
		}
	}
	return width
}

// gapBefore leaves more room for wires that climb far.
func gapBefore(rank []*block) (gap int) {
	for _, b := range rank {
		for _, from := range b.in {
			gap = max(gap, min(40+max(b.y-from.y, from.y-b.y)/4, 130))
		}
	}
	return gap
}

func (p *part) emit(d *Drawing, at image.Point) {
	for _, b := range p.blocks {
		corner := at.Add(image.Pt(b.x, b.y-b.size.Y/2))
		frame := image.Rectangle{corner, corner.Add(b.size)}
		if b.stack == nil {
			d.Items[b.item] = frame
			continue
		}
		d.Stacks = append(d.Stacks, frame)
		b.stack.emit(d, corner.Add(image.Pt(stackPad, stackPad)))
	}
	for _, w := range p.wires {
		path := p.route(w)
		for i := range path {
			path[i] = path[i].Add(at)
		}
		if w.backwards {
			slices.Reverse(path)
		}
		d.Routes = append(d.Routes, Route{w.links, path})
	}
}

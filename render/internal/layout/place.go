package layout

import (
	"cmp"
	"image"
	"slices"
)

const (
	rankGap = 12
	wireGap = 7
	// turn is the room at the side of a row for wires that go on in the next.
	turn = 26
)

// column is where a rank lies. Ranks that do not fit in one row go on in the next.
type column struct {
	left, right int
	row         int
	// gutter and edge are set on a row's last column: the y and the x along which
	// wires run back to the start of the next row.
	gutter, edge int
}

// level moves each block towards the middle of its neighbours, which straightens wires.
func (p *part) level() {
	for _, rank := range p.ranks {
		settle(rank, func(*block) []*block { return nil })
	}
	for range 4 {
		for _, rank := range p.ranks {
			settle(rank, before)
		}
		for _, rank := range slices.Backward(p.ranks) {
			settle(rank, after)
		}
	}
	for _, rank := range p.ranks {
		settle(rank, func(b *block) []*block {
			if len(b.out) > len(b.in) {
				return b.out
			}
			return b.in
		})
	}
	for _, rank := range slices.Backward(p.ranks) {
		settle(rank, func(b *block) []*block {
			if len(b.in) == 0 {
				return b.out
			}
			return []*block{b}
		})
	}
}

// settle puts a rank's blocks as near as their order and sizes allow to the
// median of their neighbours: isotonic regression, by pooling adjacent violators.
func settle(rank []*block, side func(*block) []*block) {
	type pool struct{ sum, weight, count int }
	var pools []pool
	offsets := make([]int, len(rank))
	for i, b := range rank {
		if i > 0 {
			gap := rankGap
			if b.passing && rank[i-1].passing {
				gap = wireGap
			}
			offsets[i] = offsets[i-1] + (rank[i-1].size.Y+1)/2 + gap + (b.size.Y+1)/2
		}
		want, weight := b.y, 1
		if neighbours := side(b); len(neighbours) > 0 {
			ys := make([]int, len(neighbours))
			for k, n := range neighbours {
				ys[k] = n.y
			}
			slices.Sort(ys)
			want, weight = (ys[(len(ys)-1)/2]+ys[len(ys)/2])/2, 64
		}
		next := pool{(want - offsets[i]) * weight, weight, 1}
		for len(pools) > 0 {
			last := pools[len(pools)-1]
			if last.sum/last.weight <= next.sum/next.weight {
				break
			}
			next, pools = pool{last.sum + next.sum, last.weight + next.weight, last.count + next.count}, pools[:len(pools)-1]
		}
		pools = append(pools, next)
	}
	i := 0
	for _, pl := range pools {
		for range pl.count {
			rank[i].y = pl.sum/pl.weight + offsets[i]
			i++
		}
	}
}

// spreadEnds keeps the ends of wires apart on a block's side. Where there are
// too many for that, those that look alike share an end and its arrowhead.
func (p *part) spreadEnds() {
	leaving, arriving := map[*block][]*wire{}, map[*block][]*wire{}
	for _, w := range p.wires {
		from, to := w.via[0], w.via[len(w.via)-1]
		leaving[from], arriving[to] = append(leaving[from], w), append(arriving[to], w)
	}
	for _, b := range p.blocks {
		out, in := leaving[b], arriving[b]
		slices.SortStableFunc(out, func(v, w *wire) int { return cmp.Compare(v.via[1].y, w.via[1].y) })
		slices.SortStableFunc(in, func(v, w *wire) int { return cmp.Compare(v.via[len(v.via)-2].y, w.via[len(w.via)-2].y) })
		for i, shift := range shifts(out, b.size.Y, 8) {
			out[i].start = shift
		}
		for i, shift := range shifts(in, b.size.Y, 10) {
			in[i].end = shift
		}
	}
}

func shifts(wires []*wire, height, step int) []int {
	room := max(height-16, 0)
	crowded := step*(len(wires)-1) > room
	out, last := make([]int, len(wires)), 0
	for i := 1; i < len(wires); i++ {
		if !crowded || wires[i].class != wires[i-1].class || wires[i].backwards != wires[i-1].backwards {
			last++
		}
		out[i] = last
	}
	span := min(room, step*last)
	for i, port := range out {
		out[i] = span*port/max(last, 1) - span/2
	}
	return out
}

// setColumns gives each rank its x, wraps the ranks into rows, and moves each row below the last.
func (p *part) setColumns(width int) {
	widths, gaps, total := make([]int, len(p.ranks)), make([]int, len(p.ranks)), 0
	for r, rank := range p.ranks {
		widths[r], gaps[r] = widen(rank), gapBefore(rank)
		total += widths[r] + gaps[r]
	}
	margin := 0
	if total > width {
		margin = turn
	}
	p.columns = make([]column, len(p.ranks))
	x, row, first, top := margin, 0, 0, 0
	for r, rank := range p.ranks {
		if r > first && x+gaps[r]+widths[r]+margin > width {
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

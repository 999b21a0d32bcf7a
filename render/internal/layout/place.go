package layout

import (
	"cmp"
	"slices"
)

const rankGap, wireGap = 12, 7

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

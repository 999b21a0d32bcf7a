package layout

import "image"

// pen draws a path of cubic curves.
type pen []image.Point

func (p *pen) at() image.Point { return (*p)[len(*p)-1] }

func (p *pen) line(to image.Point) {
	if from := p.at(); from != to {
		*p = append(*p, from, to, to)
	}
}

// bend draws a curve that leaves and arrives level.
func (p *pen) bend(to image.Point) {
	from := p.at()
	middle := (from.X + to.X) / 2
	*p = append(*p, image.Pt(middle, from.Y), image.Pt(middle, to.Y), to)
}

// turnAt goes out to x, down, and back to the point to, with round corners.
func (p *pen) turnAt(x int, to image.Point) {
	from := p.at()
	radius := min(12, (to.Y-from.Y)/2)
	inward := x - radius
	if x < from.X {
		inward = x + radius
	}
	upper, lower := image.Pt(x, from.Y), image.Pt(x, to.Y)
	p.line(image.Pt(inward, from.Y))
	*p = append(*p, upper, upper, upper.Add(image.Pt(0, radius)))
	p.line(lower.Sub(image.Pt(0, radius)))
	*p = append(*p, lower, lower, image.Pt(inward, to.Y))
	p.line(to)
}

// route runs a wire level through each column and bends it only in the gaps,
// so that it never passes behind a box.
func (p *part) route(w *wire) []image.Point {
	first, last := w.via[0], w.via[len(w.via)-1]
	path := pen{image.Pt(first.x+first.size.X, first.y+w.start)}
	for _, b := range w.via[1:] {
		from, to := p.columns[b.rank-1], p.columns[b.rank]
		entry := image.Pt(to.left, b.y)
		if b == last {
			entry.Y += w.end
			// A wire that is all but level is made so.
			if dy := path.at().Y - b.y; len(b.in) == 1 && from.row == to.row && max(dy, -dy) <= (b.size.Y-16)/4 {
				entry.Y = path.at().Y
			}
		}
		path.line(image.Pt(from.right, path.at().Y))
		if from.row == to.row {
			path.bend(entry)
			continue
		}
		path.turnAt(from.edge, image.Pt(to.left, from.gutter))
		path.turnAt(2, entry)
	}
	path.line(image.Pt(last.x, path.at().Y))
	return path
}

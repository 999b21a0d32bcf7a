package picture

import (
	"image"
	"math"
)

type point struct{ x, y float64 }

func (p point) plus(q point) point    { return point{p.x + q.x, p.y + q.y} }
func (p point) minus(q point) point   { return point{p.x - q.x, p.y - q.y} }
func (p point) times(k float64) point { return point{p.x * k, p.y * k} }
func (p point) length() float64       { return math.Hypot(p.x, p.y) }

// curve extends a line by a Bézier curve, in so many steps.
func curve(line []point, steps int, controls ...point) []point {
	start := line[len(line)-1]
	for step := 1; step <= steps; step++ {
		work := [4]point{start}
		copy(work[1:], controls)
		for n := len(controls); n > 0; n-- {
			for i := range n {
				work[i] = work[i].plus(work[i+1].minus(work[i]).times(float64(step) / float64(steps)))
			}
		}
		line = append(line, work[0])
	}
	return line
}

func flatten(path []image.Point, scale float64) []point {
	at := func(i int) point { return point{float64(path[i].X), float64(path[i].Y)}.times(scale) }
	line := []point{at(0)}
	for i := 1; i+2 < len(path); i += 3 {
		if path[i] == path[i-1] && path[i+1] == path[i+2] {
			line = append(line, at(i+2))
		} else {
			line = curve(line, min(8+int(at(i+2).minus(at(i-1)).length()/8), 64), at(i), at(i+1), at(i+2))
		}
	}
	return line
}

func roundRect(lo, hi point, radius float64) []point {
	const steps = 6
	centres := [4]point{{hi.x - radius, hi.y - radius}, {lo.x + radius, hi.y - radius}, {lo.x + radius, lo.y + radius}, {hi.x - radius, lo.y + radius}}
	var line []point
	for quarter, centre := range centres {
		for step := range steps + 1 {
			sin, cos := math.Sincos(float64(quarter*steps+step) * math.Pi / (2 * steps))
			line = append(line, centre.plus(point{cos, sin}.times(radius)))
		}
	}
	return append(line, line[0])
}

// widened gives a segment's outline, a little longer than it so that it meets the next.
func widened(a, b point, half float64) []point {
	length := b.minus(a).length()
	if length == 0 {
		return nil
	}
	along := b.minus(a).times(half / length)
	across := point{-along.y, along.x}
	a, b = a.minus(along.times(0.15)), b.plus(along.times(0.15))
	return []point{a.plus(across), b.plus(across), b.minus(across), a.minus(across)}
}

func dashes(line []point, on, off float64) [][]point {
	pieces := [][]point{{line[0]}}
	drawing, left := true, on
	for i, to := range line[1:] {
		from := line[i]
		for length := to.minus(from).length(); length > left; length = to.minus(from).length() {
			from = from.plus(to.minus(from).times(left / length))
			if drawing {
				pieces[len(pieces)-1], left = append(pieces[len(pieces)-1], from), off
			} else {
				pieces, left = append(pieces, []point{from}), on
			}
			drawing = !drawing
		}
		if left -= to.minus(from).length(); drawing {
			pieces[len(pieces)-1] = append(pieces[len(pieces)-1], to)
		}
	}
	return pieces
}

func bounds(polygons [][]point) (r image.Rectangle) {
	for _, polygon := range polygons {
		for _, p := range polygon {
			x, y := int(math.Floor(p.x)), int(math.Floor(p.y))
			r = r.Union(image.Rect(x, y, x+1, y+1))
		}
	}
	return r
}

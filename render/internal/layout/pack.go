package layout

import (
	"cmp"
	"image"
	"slices"
)

// sheet packs rectangles, each as high and then as far left as it fits.
type sheet struct {
	width     int
	gap, size image.Point
	// taken holds the rectangles, each with the gap to its right and below it, from the top down.
	taken []image.Rectangle
}

func newSheet(width int) *sheet {
	return &sheet{width: width, gap: image.Pt(partGapX, partGapY)}
}

func (s *sheet) find(size image.Point) image.Point {
	below := func(x int) image.Point {
		at := image.Pt(x, 0)
		for _, r := range s.taken {
			if r.Min.X < x+size.X+s.gap.X && x < r.Max.X && r.Min.Y < at.Y+size.Y+s.gap.Y {
				at.Y = max(at.Y, r.Max.Y)
			}
		}
		return at
	}
	best, tried := below(0), map[int]bool{}
	for _, r := range s.taken {
		if x := r.Max.X; !tried[x] && x+size.X <= max(s.width, s.size.X) {
			tried[x] = true
			if at := below(x); at.Y < best.Y || at.Y == best.Y && at.X < best.X {
				best = at
			}
		}
	}
	return best
}

func (s *sheet) put(at, size image.Point) {
	i, _ := slices.BinarySearchFunc(s.taken, at.Y, func(r image.Rectangle, y int) int { return cmp.Compare(r.Min.Y, y) })
	s.taken = slices.Insert(s.taken, i, image.Rectangle{at, at.Add(size).Add(s.gap)})
	s.size = image.Pt(max(s.size.X, at.X+size.X), max(s.size.Y, at.Y+size.Y))
}

// grid is items in columns, filled from top to bottom.
type grid struct {
	members []int
	sizes   []Item
	rows    int
	widths  []int
	height  int
}

func newGrid(items []Item, members []int, columns int) grid {
	g := grid{members: members, sizes: items, rows: (len(members) + columns - 1) / columns}
	for column := range slices.Chunk(members, g.rows) {
		width := 0
		for _, i := range column {
			width, g.height = max(width, items[i].Size.X), max(g.height, items[i].Size.Y)
		}
		g.widths = append(g.widths, width)
	}
	return g
}

func (g grid) size() image.Point {
	size := image.Pt(-itemGap, g.rows*(g.height+itemGap)-itemGap)
	for _, w := range g.widths {
		size.X += w + itemGap
	}
	return size
}

func (g grid) emit(d *Drawing, at image.Point) {
	for k, i := range g.members {
		column, row := k/g.rows, k%g.rows
		if row == 0 && column > 0 {
			at.X += g.widths[column-1] + itemGap
		}
		size := g.sizes[i].Size
		if !g.sizes[i].Rigid {
			size.X = g.widths[column]
		}
		corner := at.Add(image.Pt(0, row*(g.height+itemGap)))
		d.Items[i] = image.Rectangle{corner, corner.Add(size)}
	}
}

// bestGrid chooses the narrowest of the grids that make the drawing least tall.
func bestGrid(items []Item, members []int, page *sheet) grid {
	sortByKey(items, members)
	var best grid
	lowest := 0
	for columns := 1; columns <= len(members); columns++ {
		g := newGrid(items, members, columns)
		size := g.size()
		if columns > 1 && size.X > max(page.width, page.size.X) {
			break
		}
		if height := max(page.size.Y, page.find(size).Y+size.Y); columns == 1 || height < lowest {
			best, lowest = g, height
		}
	}
	return best
}

func sortByKey(items []Item, members []int) {
	slices.SortStableFunc(members, func(a, b int) int { return cmp.Compare(items[a].Key, items[b].Key) })
}

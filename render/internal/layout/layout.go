// Package layout places boxes and the links between them, left to right, within
// a given width. It works in whole pixels, so every machine gets the same result.
//
// Boxes with the same links are stacked into one block; each connected part is
// laid out in ranks; the parts, and a grid of the unconnected boxes, are packed.
package layout

import (
	"cmp"
	"image"
	"slices"
)

// Item is a box to place.
type Item struct {
	Size image.Point
	// Rigid keeps the box from being widened to match its neighbours.
	Rigid bool
	// Key orders the boxes that no link orders.
	Key string
}

// Link joins two items. Items are given in an order in which links lead forward;
// a link that does not is drawn from right to left.
type Link struct {
	From, To int
	// Class keeps links that look different from being drawn as one.
	Class int
}

// Route is one line on the page, which draws one link or several.
type Route struct {
	Links []int
	// Path is a start and then three points for each cubic Bézier curve.
	Path []image.Point
}

// Drawing is where everything goes.
type Drawing struct {
	Size  image.Point
	Items []image.Rectangle
	// Stacks are the frames round the items that share their links.
	Stacks []image.Rectangle
	Routes []Route
}

const (
	itemGap  = 8
	stackPad = 7
	partGapX = 36
	partGapY = 22
)

// Arrange lays items out. It exceeds width only for what cannot be made narrower.
func Arrange(items []Item, links []Link, width int) Drawing {
	blocks, wires, loose := gather(items, links, width)
	parts := split(blocks, wires)
	slices.SortStableFunc(parts, func(a, b *part) int { return cmp.Compare(b.weight(), a.weight()) })

	d := Drawing{Items: make([]image.Rectangle, len(items))}
	sky := newSkyline(width)
	for _, p := range parts {
		p.layOut(width)
		at := sky.find(p.size)
		sky.put(at, p.size)
		p.emit(&d, at)
	}
	if len(loose) > 0 {
		g := bestGrid(items, loose, sky)
		at := sky.find(g.size())
		sky.put(at, g.size())
		g.emit(&d, at)
	}
	d.Size = sky.size
	return d
}

// Pack places boxes that have no links, in their order, and gives the size of the whole.
func Pack(sizes []image.Point, width int) ([]image.Point, image.Point) {
	sky := newSkyline(width)
	sky.gap = image.Pt(14, 14)
	places := make([]image.Point, len(sizes))
	for i, size := range sizes {
		places[i] = sky.find(size)
		sky.put(places[i], size)
	}
	return places, sky.size
}

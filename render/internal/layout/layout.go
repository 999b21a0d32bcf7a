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
	// First puts a box that has no links ahead of everything.
	First bool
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

// Arrange lays items out. It exceeds width only for what cannot well be wrapped.
func Arrange(items []Item, links []Link, width int) Drawing {
	blocks, wires, loose := gather(items, links, width)
	parts := split(blocks, wires)
	slices.SortStableFunc(parts, func(a, b *part) int { return cmp.Compare(b.weight(), a.weight()) })

	d := Drawing{Items: make([]image.Rectangle, len(items))}
	page := newSheet(width)
	for _, i := range loose {
		if items[i].First {
			d.Items[i] = image.Rectangle{Max: items[i].Size}.Add(page.find(items[i].Size))
			page.put(d.Items[i].Min, items[i].Size)
		}
	}
	loose = slices.DeleteFunc(loose, func(i int) bool { return items[i].First })
	for _, p := range parts {
		p.layOut(width)
		at := page.find(p.size)
		page.put(at, p.size)
		p.emit(&d, at)
	}
	if len(loose) > 0 {
		g := bestGrid(items, loose, page)
		at := page.find(g.size())
		page.put(at, g.size())
		g.emit(&d, at)
	}
	d.Size = page.size
	return d
}

// Pack places boxes that have no links, in their order, and gives the size of the whole.
func Pack(sizes []image.Point, width int) ([]image.Point, image.Point) {
	page := newSheet(width)
	page.gap = image.Pt(14, 14)
	places := make([]image.Point, len(sizes))
	for i, size := range sizes {
		places[i] = page.find(size)
		page.put(places[i], size)
	}
	return places, page.size
}

package layout

import (
	"image"
	"testing"

	"pgregory.net/rapid"
)

func boxes(n int) []Item {
	items := make([]Item, n)
	for i := range items {
		items[i].Size = image.Pt(150, 42)
	}
	return items
}

// sample gives points along a path.
func sample(path []image.Point) (points []image.Point) {
	const n = 20
	for i := 0; i+3 < len(path); i += 3 {
		for t := range n + 1 {
			u := n - t
			sum := path[i].Mul(u * u * u).Add(path[i+1].Mul(3 * u * u * t)).Add(path[i+2].Mul(3 * u * t * t)).Add(path[i+3].Mul(t * t * t))
			points = append(points, sum.Div(n*n*n))
		}
	}
	return points
}

func TestNothingOverlapsAndEveryLinkIsDrawn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		items := boxes(rapid.IntRange(1, 40).Draw(t, "items"))
		for i := range items {
			items[i] = Item{Size: image.Pt(rapid.IntRange(40, 300).Draw(t, "w"), rapid.SampledFrom([]int{26, 42}).Draw(t, "h")), Rigid: rapid.Bool().Draw(t, "rigid")}
		}
		var links []Link
		end := rapid.IntRange(0, len(items)-1)
		for range rapid.IntRange(0, 60).Draw(t, "links") {
			if l := (Link{From: end.Draw(t, "from"), To: end.Draw(t, "to")}); l.From != l.To {
				links = append(links, l)
			}
		}
		d := Arrange(items, links, rapid.IntRange(400, 2000).Draw(t, "width"))

		for i, r := range d.Items {
			if !r.In(image.Rectangle{Max: d.Size}) || r.Dx() < items[i].Size.X || r.Dy() != items[i].Size.Y {
				t.Fatalf("item %d of size %v is at %v in %v", i, items[i].Size, r, d.Size)
			}
			for j, other := range d.Items[:i] {
				if r.Overlaps(other) {
					t.Fatalf("items %d and %d overlap", i, j)
				}
			}
		}
		touches := func(p image.Point, item int) bool {
			r := d.Items[item]
			for _, stack := range d.Stacks {
				if r.In(stack) {
					r = stack
				}
			}
			return (p.X == r.Min.X || p.X == r.Max.X) && p.Y > r.Min.Y && p.Y < r.Max.Y
		}
		drawn := 0
		for _, route := range d.Routes {
			for _, l := range route.Links {
				if drawn++; !touches(route.Path[0], links[l].From) || !touches(route.Path[len(route.Path)-1], links[l].To) {
					t.Fatalf("%v does not join the ends of %v", route.Path, links[l])
				}
			}
			for _, p := range sample(route.Path) {
				for i, r := range d.Items {
					if p.In(r.Inset(1)) || !p.In(image.Rectangle{Max: d.Size}.Inset(-1)) {
						t.Fatalf("%v passes behind item %d, or off the page, at %v", route.Path, i, p)
					}
				}
			}
		}
		if drawn != len(links) {
			t.Fatalf("drew %d of %d links", drawn, len(links))
		}
	})
}

func TestFanInIsOneArrow(t *testing.T) {
	var links []Link
	for i := range 30 {
		links = append(links, Link{From: i, To: 30})
	}
	d := Arrange(boxes(31), links, 1200)
	if len(d.Routes) != 1 || len(d.Stacks) != 1 || d.Size.Y > d.Size.X {
		t.Errorf("%d routes, %d stacks, size %v", len(d.Routes), len(d.Stacks), d.Size)
	}
}

func TestChainWraps(t *testing.T) {
	var links []Link
	for i := range 49 {
		links = append(links, Link{From: i, To: i + 1})
	}
	if d := Arrange(boxes(50), links, 1200); d.Size.X > 1200 || d.Size.Y > 1000 {
		t.Errorf("size %v", d.Size)
	}
}

func TestWrappingNeverMixesWiresUp(t *testing.T) {
	// Two chains from one root: on a shared track nobody could tell which goes on where.
	links := []Link{{From: 0, To: 1}}
	for i := range 19 {
		links = append(links, Link{From: i, To: i + 2})
	}
	for _, route := range Arrange(boxes(21), links, 800).Routes {
		if route.Path[0].X > route.Path[len(route.Path)-1].X {
			t.Errorf("%v was wrapped", links[route.Links[0]])
		}
	}
}

func TestZigzagHasNoCrossing(t *testing.T) {
	links := []Link{{From: 0, To: 7}, {From: 2, To: 7}, {From: 2, To: 4}, {From: 1, To: 4}, {From: 1, To: 6}, {From: 3, To: 6}, {From: 3, To: 5}}
	d := Arrange(boxes(8), links, 1200)
	for _, a := range d.Routes {
		for _, b := range d.Routes {
			if a.Path[0].Y < b.Path[0].Y && a.Path[len(a.Path)-1].Y > b.Path[len(b.Path)-1].Y {
				t.Errorf("%v crosses %v", links[a.Links[0]], links[b.Links[0]])
			}
		}
	}
}

// Package picture composes the drawing of a view: a band for each section, a
// frame for each namespace in it, cards, arrows and a legend.
package picture

import (
	"image"
	"slices"

	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render/internal/layout"
	"github.com/planrun/planrun/render/internal/palette"
	"github.com/planrun/planrun/render/internal/scene"
	"github.com/planrun/planrun/render/internal/view"
)

const (
	margin, top       = 24, 76
	bandPad, bandHead = 14, 36
	bandGap           = 34
	roomPad, roomHead = 14, 32
	minWidth          = 520
)

// Limits is the most that a picture shows unfolded.
func Limits() view.Limits { return view.Limits{Nodes: 600, Edges: 1500} }

type artist struct {
	g     *view.Graph
	fonts *scene.Fonts
	rooms [][]*room
	// plain says that no node has an outcome, so that colour is free to show kinds.
	plain bool
	// onlyCreates says that "create" would be on nearly every card, and so tell nothing.
	onlyCreates bool
	uses        usage
	// The layers, from the bottom up.
	frames, edges, cards []scene.Group
}

// band is a section, measured.
type band struct {
	size   image.Point
	places []image.Point
}

// Draw composes the picture of a graph that is within [Limits].
func Draw(g *view.Graph, fonts *scene.Fonts) *scene.Scene {
	a := &artist{g: g, fonts: fonts, uses: usage{origins: map[plan.Origin]bool{}, outcomes: map[plan.Outcome]bool{}}}
	a.plain = !slices.ContainsFunc(g.Nodes, func(n view.Node) bool { return n.Outcome != "" })
	a.onlyCreates = !slices.ContainsFunc(g.Nodes, func(n view.Node) bool {
		return n.Role == view.Object && !n.Destructive && !slices.Contains([]string{"create", "hook", "external"}, n.Verb)
	})
	a.furnish()
	a.evenOutCards()
	bands, size := a.measure(a.bestWidth())
	title, summary := view.Shorten(g.Title, 90), view.Shorten(g.Summary, 150)
	heading := scene.Font{Size: 20, Bold: true}
	width := max(size.X, fonts.Width(title, heading), fonts.Width(summary, normal()))

	y, follows := top, g.Follows()
	for s, b := range bands {
		if len(a.rooms[s]) == 0 {
			continue
		}
		if follows[s] && y > top {
			a.drawThen(image.Pt(margin+width/2, y-bandGap))
		}
		a.drawBand(s, b, image.Rect(margin, y, margin+width, y+b.size.Y))
		y += b.size.Y + bandGap
	}
	legend, bottom := a.legend(max(y-bandGap, top-20)+16, width)

	s := &scene.Scene{Title: g.Title + ": " + g.Summary, Size: image.Pt(width+2*margin, bottom+14)}
	page := scene.Group{
		Boxes: []scene.Box{{Rectangle: image.Rectangle{Max: s.Size}, Style: scene.Style{Fill: palette.Page}}},
		Texts: []scene.Text{
			{At: image.Pt(margin, 38), Text: title, Font: heading, Paint: palette.Ink},
			{At: image.Pt(margin, 59), Text: summary, Font: normal(), Paint: palette.Muted},
		},
	}
	s.Groups = slices.Concat([]scene.Group{page}, a.frames, a.edges, a.cards, []scene.Group{legend})
	return s
}

// evenOutCards widens the narrower cards to a common width, so that separate parts line up.
func (a *artist) evenOutCards() {
	var cards []*card
	for _, r := range slices.Concat(a.rooms...) {
		for i := range r.cards {
			if !r.cards[i].Rigid {
				cards = append(cards, &r.cards[i])
			}
		}
	}
	slices.SortFunc(cards, func(x, y *card) int { return x.Size.X - y.Size.X })
	for _, c := range cards {
		c.Size.X = max(c.Size.X, min(cards[len(cards)*3/4].Size.X, 210))
	}
}

// bestWidth tries several widths, and takes the one whose picture is largest on a 16:10 screen.
func (a *artist) bestWidth() int {
	best, lowest := 0, 0
	for width := 1100; width < 9000; width += width / 7 {
		_, size := a.measure(width)
		cost := max(size.X*10, (size.Y+top)*16, 11000)
		if best == 0 || cost < lowest {
			best, lowest = width, cost
		}
		if width*10 > lowest {
			break
		}
	}
	return best
}

func (a *artist) measure(width int) (bands []band, size image.Point) {
	size.X = minWidth
	for s, rooms := range a.rooms {
		sizes := make([]image.Point, len(rooms))
		for i, r := range rooms {
			items := make([]layout.Item, len(r.cards))
			for k, c := range r.cards {
				items[k] = c.Item
			}
			r.drawing = layout.Arrange(items, r.links, width-2*bandPad-2*roomPad)
			sizes[i] = a.roomSize(r)
		}
		places, inner := layout.Pack(sizes, width-2*bandPad)
		name, note := a.bandTitle(s)
		inner.X = max(inner.X, a.fonts.Width(name+"   "+note, bandFont()))
		b := band{inner.Add(image.Pt(2*bandPad, bandHead+bandPad)), places}
		bands, size = append(bands, b), image.Pt(max(size.X, b.size.X), size.Y+b.size.Y+bandGap)
	}
	return bands, size
}

func (a *artist) roomSize(r *room) image.Point {
	label, name := a.roomTitle(r)
	size := r.drawing.Size
	size.X = max(size.X, a.fonts.Width(label+" "+name, roomFont()))
	return size.Add(image.Pt(2*roomPad, roomHead+roomPad))
}

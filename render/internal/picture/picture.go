// Package picture draws a diagram. For SVG and PNG it composes the drawing itself: a
// band for each section, a frame for each namespace in it, cards, arrows and a
// legend. DOT and Mermaid leave the layout to their own programs.
package picture

import (
	"image"
	"math"
	"slices"

	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render/internal/diagram"
	"github.com/planrun/planrun/render/internal/layout"
)

const (
	margin, top       = 24, 76
	bandPad, bandHead = 14, 36
	bandGap           = 34
	roomPad, roomHead = 14, 32
	maxCommon         = 200
	minWidth          = 520
)

// Limits is the most that a picture shows unfolded.
func Limits() diagram.Limits { return diagram.Limits{Nodes: 600, Edges: 1500} }

type artist struct {
	g     *diagram.Graph
	fonts *fontSet
	rooms [][]*room
	// plain says that no node has an outcome, so that colour is free to show kinds.
	plain bool
	// onlyCreates says that "create" would be on nearly every card, and so tell nothing.
	onlyCreates bool
	uses        *usage
	// The layers, from the bottom up.
	frames, edges, cards []figure
}

// band is a section, measured.
type band struct {
	section int
	// frame is relative to the first band's corner, and places to the band's inside.
	frame  image.Rectangle
	places []image.Point
}

// Draw composes the picture of a graph that is within [Limits]. Further graphs are
// drawn below it, each under its own heading, with one legend for all.
func Draw(g *diagram.Graph, below ...*diagram.Graph) (*Picture, error) {
	fonts, err := loadFonts()
	if err != nil {
		return nil, err
	}
	a := &artist{g: g, fonts: fonts, uses: &usage{origins: map[plan.Origin]bool{}, outcomes: map[plan.Outcome]bool{}}}
	figures, size := a.fresh(g).draw(20)
	if len(below) > 0 {
		parts, sizes, area := make([][]figure, len(below)), make([]image.Point, len(below)), 0
		for i, part := range below {
			parts[i], sizes[i] = a.fresh(part).draw(16)
			area += sizes[i].X * sizes[i].Y
		}
		places, packed := layout.Pack(sizes, max(size.X, int(math.Sqrt(float64(3*area)))))
		for i, part := range parts {
			for _, f := range part {
				figures = append(figures, f.moved(places[i].Add(image.Pt(0, size.Y))))
			}
		}
		size = image.Pt(max(size.X, packed.X), size.Y+packed.Y)
	}
	legend, bottom := a.legend(size.Y+16, size.X-margin)
	s := &Picture{fonts: fonts, Title: g.Title + ": " + g.Summary, Size: image.Pt(size.X+margin, bottom+14)}
	page := figure{Boxes: []roundBox{{Rectangle: image.Rectangle{Max: s.Size}, shapeStyle: shapeStyle{Fill: pageColour}}}}
	s.Groups = slices.Concat([]figure{page}, figures, []figure{legend})
	return s, nil
}

// fresh gives an artist for one graph, who shares a's fonts and legend.
func (a *artist) fresh(g *diagram.Graph) *artist {
	return &artist{
		g: g, fonts: a.fonts, uses: a.uses,
		plain: !slices.ContainsFunc(g.Nodes, func(n diagram.Node) bool { return n.Outcome != "" }),
		onlyCreates: !slices.ContainsFunc(g.Nodes, func(n diagram.Node) bool {
			return n.Role == diagram.Object && n.Outside == "" && !slices.Contains([]string{"create", "hook", "external", "wait"}, n.Verb)
		}),
	}
}

// draw gives the heading and the bands, and their size with the left and top margins.
func (a *artist) draw(headingSize int) ([]figure, image.Point) {
	a.furnish()
	a.evenOutCards()
	bands, size := a.measure(a.bestWidth())
	title, summary := text.CutMiddle(a.g.Title, 90), text.CutMiddle(a.g.Summary, 150)
	heading := typeface{Size: headingSize, Bold: true}
	width := max(size.X, a.fonts.Width(title, heading), a.fonts.Width(summary, normal()))

	follows := a.g.Follows()
	for i, b := range bands {
		r := b.frame.Add(image.Pt(margin, top))
		if i == len(bands)-1 || bands[i+1].frame.Min.X == 0 {
			r.Max.X = margin + width
		}
		if follows[b.section] && i > 0 {
			a.drawThen(r, b.frame.Min.X > 0)
		}
		a.drawBand(b, r)
	}
	head := figure{Texts: []caption{
		{At: image.Pt(margin, 38), Text: title, typeface: heading, Paint: inkColour},
		{At: image.Pt(margin, 59), Text: summary, typeface: normal(), Paint: mutedColour},
	}}
	return slices.Concat([]figure{head}, a.frames, a.edges, a.cards), image.Pt(margin+width, top+size.Y)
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
	common := 0
	for _, c := range cards {
		if c.Size.X <= maxCommon {
			common = max(common, c.Size.X)
		}
	}
	for _, c := range cards {
		c.Size.X = max(c.Size.X, common)
	}
}

// bestWidth tries several widths, and takes the one that best combines a small
// area with a shape that suits a screen.
func (a *artist) bestWidth() int {
	best, lowest := 0, 0
	for width := 760; width < 9000; width += width / 12 {
		_, size := a.measure(width)
		size.Y += top
		cost := max(size.X, size.Y*16/9, 1150) + 3*int(math.Sqrt(float64(size.X*size.Y)))/2
		if best == 0 || cost < lowest {
			best, lowest = width, cost
		}
		if width > 2*size.Y && width > 2*best {
			break
		}
	}
	return best
}

// measure places the bands side by side while they fit the width, and then in a new row.
func (a *artist) measure(width int) (bands []band, size image.Point) {
	size.X = minWidth
	var at image.Point
	row := 0
	for s, rooms := range a.rooms {
		if len(rooms) == 0 {
			continue
		}
		places, own := a.measureBand(s, width)
		if at.X > 0 && at.X+own.X > width {
			at, row = image.Pt(0, size.Y+bandGap), len(bands)
		}
		bands = append(bands, band{s, image.Rectangle{at, at.Add(own)}, places})
		size = image.Pt(max(size.X, at.X+own.X), max(size.Y, at.Y+own.Y))
		for i := range bands[row:] {
			bands[row+i].frame.Max.Y = size.Y
		}
		at.X += own.X + bandGap
	}
	return bands, size
}

// measureBand lays out a section. Its only room needs no frame, and is named in the band's heading.
func (a *artist) measureBand(section, width int) (places []image.Point, size image.Point) {
	rooms := a.rooms[section]
	sizes, inner := make([]image.Point, len(rooms)), width-2*bandPad
	if len(rooms) > 1 {
		inner -= 2 * roomPad
	}
	for i, r := range rooms {
		items := make([]layout.Item, len(r.cards))
		for k, c := range r.cards {
			items[k] = c.Item
		}
		// A further room goes in the strip beside the first if it fits there, else below.
		beside := inner - sizes[0].X - bandPad
		if r.drawing = (layout.Drawing{}); i > 0 && beside > minCard {
			r.drawing = layout.Arrange(items, r.links, beside)
		}
		if size := a.roomSize(r); r.drawing.Items == nil || size.X > beside+2*roomPad || size.Y > sizes[0].Y {
			r.drawing = layout.Arrange(items, r.links, inner)
		}
		sizes[i] = a.roomSize(r)
	}
	if len(rooms) == 1 {
		sizes[0] = rooms[0].drawing.Size
	}
	places, size = layout.Pack(sizes, width-2*bandPad)
	_, end := a.words(a.bandTitle(section), image.Point{})
	size.X = max(size.X, end)
	return places, size.Add(image.Pt(2*bandPad, bandHead+bandPad))
}

func (a *artist) roomSize(r *room) image.Point {
	_, end := a.words(a.roomTitle(r), image.Point{})
	return image.Pt(max(r.drawing.Size.X, end)+2*roomPad, r.drawing.Size.Y+roomHead+roomPad)
}

package picture

import (
	"image"
	"slices"

	"github.com/planrun/planrun/render/internal/palette"
	"github.com/planrun/planrun/render/internal/scene"
	"github.com/planrun/planrun/render/internal/view"
)

func bandFont() scene.Font { return scene.Font{Size: 14, Bold: true} }
func roomFont() scene.Font { return scene.Font{Size: 12, Bold: true} }

func (a *artist) bandTitle(section int) (name, note string) {
	s := a.g.Sections[section]
	return view.Shorten(s.Name, 40), view.Shorten(s.Note, 60)
}

func (a *artist) roomTitle(r *room) (label, name string) {
	switch {
	case r.namespace != "":
		return "namespace", view.Shorten(r.namespace, 63)
	case slices.ContainsFunc(r.cards, func(c card) bool { return !c.standIn && a.g.Nodes[c.node].Role == view.Object }):
		return "cluster-wide", ""
	case slices.ContainsFunc(r.cards, func(c card) bool { return a.g.Nodes[c.node].Role == view.Group }):
		return "several namespaces, or none", ""
	}
	return "release", ""
}

func (a *artist) drawBand(section int, b band, r image.Rectangle) {
	name, note := a.bandTitle(section)
	style := scene.Style{Fill: palette.Band}
	if a.g.Sections[section].Failure {
		style.Stroke, style.Dashed = palette.Red, true
	}
	at := r.Min.Add(image.Pt(bandPad+2, 24))
	a.frames = append(a.frames, scene.Group{
		Boxes: []scene.Box{{Rectangle: r, Radius: 12, Style: style}},
		Texts: []scene.Text{
			{At: at, Text: name, Font: bandFont(), Paint: palette.Ink},
			{At: at.Add(image.Pt(a.fonts.Width(name, bandFont())+10, 0)), Text: note, Font: scene.Font{Size: 12}, Paint: palette.Muted},
		},
	})
	frames := make([]image.Rectangle, len(b.places))
	for i, room := range a.rooms[section] {
		corner := r.Min.Add(image.Pt(bandPad, bandHead)).Add(b.places[i])
		frames[i] = image.Rectangle{corner, corner.Add(a.roomSize(room))}
	}
	stretch(frames, r.Inset(bandPad).Max)
	for i, room := range a.rooms[section] {
		a.drawRoom(room, frames[i])
	}
}

// stretch grows each frame down and to the right until it meets another, which squares the band off.
func stretch(frames []image.Rectangle, limit image.Point) {
	for i := range frames {
		f, bottom := &frames[i], limit.Y
		for _, o := range frames {
			if o.Min.Y >= f.Max.Y && o.Min.X < f.Max.X+bandPad && f.Min.X < o.Max.X+bandPad {
				bottom = min(bottom, o.Min.Y-bandPad)
			}
		}
		f.Max.Y = max(f.Max.Y, bottom)
	}
	for i := range frames {
		f, right := &frames[i], limit.X
		for _, o := range frames {
			if o.Min.X >= f.Max.X && o.Min.Y < f.Max.Y+bandPad && f.Min.Y < o.Max.Y+bandPad {
				right = min(right, o.Min.X-bandPad)
			}
		}
		f.Max.X = max(f.Max.X, right)
	}
}

func (a *artist) drawRoom(room *room, r image.Rectangle) {
	label, name := a.roomTitle(room)
	at, font := r.Min.Add(image.Pt(roomPad, 21)), scene.Font{Size: 12}
	frame := scene.Group{
		Boxes: []scene.Box{{Rectangle: r, Radius: 9, Style: scene.Style{Fill: palette.Box, Stroke: palette.Border}}},
		Texts: []scene.Text{
			{At: at, Text: label, Font: font, Paint: palette.Muted},
			{At: at.Add(image.Pt(a.fonts.Width(label, font)+5, 0)), Text: name, Font: roomFont(), Paint: palette.Ink},
		},
	}
	origin := r.Min.Add(image.Pt(roomPad, roomHead))
	for _, stack := range room.drawing.Stacks {
		a.uses.stack = true
		frame.Boxes = append(frame.Boxes, stackBox(stack.Add(origin)))
	}
	a.frames = append(a.frames, frame)
	for _, route := range room.drawing.Routes {
		a.drawRoute(room, route, origin)
	}
	for i, c := range room.cards {
		a.cards = append(a.cards, a.drawCard(c, room.drawing.Items[i].Add(origin)))
	}
}

func stackBox(r image.Rectangle) scene.Box {
	return scene.Box{Rectangle: r, Radius: min(11, r.Dy()/3), Style: scene.Style{Fill: palette.Band, Stroke: palette.Border}}
}

// drawThen draws the arrow that leads from one band down to the next.
func (a *artist) drawThen(at image.Point) {
	corners := []image.Point{{-5, 6}, {5, 6}, {5, 16}, {12, 16}, {0, 29}, {-12, 16}, {-5, 16}}
	for i := range corners {
		corners[i] = corners[i].Add(at)
	}
	a.frames = append(a.frames, scene.Group{
		Tooltip: "The phase below waits for the phase above", Paths: []scene.Path{scene.Polygon(palette.Line, corners...)},
	})
}

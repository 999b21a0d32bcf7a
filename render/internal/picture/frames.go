package picture

import (
	"image"
	"slices"

	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/render/internal/diagram"
)

func strong(text string, size int) caption {
	return caption{Text: text, typeface: typeface{Size: size, Bold: true}, Paint: inkColour}
}

func faint(text string) caption {
	return caption{Text: text, typeface: typeface{Size: 12}, Paint: mutedColour}
}

// words sets texts one after the other, and gives the x at which they end.
func (a *artist) words(texts []caption, at image.Point) ([]caption, int) {
	for i, t := range texts {
		texts[i].At = at
		at.X += a.fonts.Width(t.Text, t.typeface) + t.Size - 7
	}
	return texts, at.X
}

func (a *artist) bandTitle(section int) []caption {
	s := a.g.Sections[section]
	title, note := []caption{strong(text.CutMiddle(s.Name, 40), 15)}, text.CutMiddle(s.Note, 60)
	if rooms := a.rooms[section]; len(rooms) == 1 {
		room := a.roomTitle(rooms[0])
		if note != "" {
			room[0].Text = note + " · " + room[0].Text
		}
		return append(title, room...)
	}
	return append(title, faint(note))
}

func (a *artist) roomTitle(r *room) []caption {
	holds := func(role diagram.Role) bool {
		return slices.ContainsFunc(r.cards, func(c card) bool { return !c.standIn && a.g.Nodes[c.node].Role == role })
	}
	switch {
	case r.namespace != "":
		return []caption{faint("namespace"), strong(text.CutMiddle(r.namespace, 63), 12)}
	case holds(diagram.Release):
		return []caption{faint("")}
	case holds(diagram.Group):
		return []caption{faint("several namespaces, or none")}
	case holds(diagram.Object):
		return []caption{faint("cluster-wide")}
	}
	return []caption{faint("release")}
}

func (a *artist) drawBand(b band, r image.Rectangle) {
	style := shapeStyle{Fill: bandColour}
	if a.g.Sections[b.section].Failure {
		style.Stroke, style.Dashed = red, true
	}
	title, _ := a.words(a.bandTitle(b.section), r.Min.Add(image.Pt(bandPad+1, 24)))
	a.frames = append(a.frames, figure{Boxes: []roundBox{{Rectangle: r, Radius: 12, shapeStyle: style}}, Texts: title})
	rooms, inside := a.rooms[b.section], image.Rectangle{r.Min.Add(image.Pt(bandPad, bandHead)), r.Inset(bandPad).Max}
	if len(rooms) == 1 {
		a.drawRoom(rooms[0], inside.Min.Add(inside.Size().Sub(rooms[0].drawing.Size).Div(2)))
		return
	}
	frames := make([]image.Rectangle, len(rooms))
	for i, room := range rooms {
		frames[i] = image.Rectangle{Max: a.roomSize(room)}.Add(inside.Min).Add(b.places[i])
	}
	stretch(frames, inside.Max)
	for i, room := range rooms {
		title, _ := a.words(a.roomTitle(room), frames[i].Min.Add(image.Pt(roomPad, 21)))
		frame := roundBox{Rectangle: frames[i], Radius: 9, shapeStyle: shapeStyle{Fill: frameColour, Stroke: borderColour}}
		a.frames = append(a.frames, figure{Boxes: []roundBox{frame}, Texts: title})
		a.drawRoom(room, frames[i].Min.Add(image.Pt(roomPad, roomHead)))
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

func (a *artist) drawRoom(room *room, origin image.Point) {
	for _, stack := range room.drawing.Stacks {
		a.uses.stack = true
		a.frames = append(a.frames, figure{Boxes: []roundBox{stackBox(stack.Add(origin))}})
	}
	for _, route := range room.drawing.Routes {
		a.drawRoute(room, route, origin)
	}
	for i, c := range room.cards {
		a.cards = append(a.cards, a.drawCard(c, room.drawing.Items[i].Add(origin)))
	}
}

func stackBox(r image.Rectangle) roundBox {
	return roundBox{Rectangle: r, Radius: min(11, r.Dy()/3), shapeStyle: shapeStyle{Fill: trayColour, Stroke: borderColour}}
}

// drawThen draws the arrow that leads into a band, from above or from the left.
func (a *artist) drawThen(band image.Rectangle, sideways bool) {
	corners := []image.Point{{-5, -28}, {5, -28}, {5, -18}, {12, -18}, {0, -5}, {-12, -18}, {-5, -18}}
	for i, c := range corners {
		corners[i] = c.Add(image.Pt(band.Min.X+band.Dx()/2, band.Min.Y))
		if sideways {
			corners[i] = image.Pt(band.Min.X+c.Y, band.Min.Y+(band.Dy()+bandHead-bandPad)/2+c.X)
		}
	}
	a.frames = append(a.frames, figure{
		Tooltip: "This phase waits for the one before", Paths: []spline{filledPolygon(lineColour, corners...)},
	})
}

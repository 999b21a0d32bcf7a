package picture

import (
	"image"
	"slices"
	"strings"

	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render/internal/diagram"
	"github.com/planrun/planrun/render/internal/layout"
)

// classOf numbers the ways in which an edge can look.
func classOf(e diagram.Edge) int {
	class := slices.Index([]plan.Origin{plan.Structural, plan.Declared, plan.Inferred}, e.Origin)
	if e.Critical {
		class += 3
	}
	return class
}

func (a *artist) drawRoute(room *room, route layout.Route, origin image.Point) {
	group := figure{Class: "edge"}
	var reasons []string
	var e diagram.Edge
	for _, link := range route.Links {
		e = a.g.Edges[room.edges[link]]
		group.Nodes = append(group.Nodes, e.From, e.To)
		for _, r := range e.Reasons {
			if len(reasons) < 8 && !slices.Contains(reasons, r.String()) {
				reasons = append(reasons, r.String())
			}
		}
	}
	points := slices.Clone(route.Path)
	for i := range points {
		points[i] = points[i].Add(origin)
	}
	a.uses.origins[e.Origin] = true
	group.Tooltip, group.Paths = strings.Join(reasons, "\n"), arrow(points, e)
	a.edges = append(a.edges, group)
}

// arrow gives the line and the head of an edge whose path ends level.
func arrow(points []image.Point, e diagram.Edge) []spline {
	style := shapeStyle{Stroke: edgeColour(e), Width: 13, Dashed: e.Origin == plan.Inferred}
	if e.Origin == plan.Declared || e.Critical {
		style.Width = 21
	}
	last := len(points) - 1
	tip, back := points[last], -8
	if points[last-3].X > tip.X {
		back = 8
	}
	// The line stops inside the head, which else would have a blunt point.
	if points[last].X += back; points[last-1] == tip {
		points[last-1] = points[last]
	}
	return []spline{
		{Points: points, shapeStyle: style},
		filledPolygon(style.Stroke, tip, tip.Add(image.Pt(back, -4)), tip.Add(image.Pt(back, 4))),
	}
}

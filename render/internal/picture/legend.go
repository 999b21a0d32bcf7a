package picture

import (
	"image"

	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render/internal/diagram"
)

// usage records what the picture has, so that the legend explains nothing else.
type usage struct {
	origins                               map[plan.Origin]bool
	outcomes                              map[plan.Outcome]bool
	families                              [families]bool
	stack, standIn, critical, conditional bool
}

// legend lays its entries out from y down, and gives the y below them.
func (a *artist) legend(y, width int) (group figure, bottom int) {
	const lineHeight = 22
	x := margin
	// entry writes a label, and gives the place for its sample.
	entry := func(sample int, label string) image.Rectangle {
		size := sample + 6 + a.fonts.Width(label, small())
		if x > margin && x+size > margin+width {
			x, y = margin, y+lineHeight
		}
		group.Texts = append(group.Texts, caption{At: image.Pt(x+sample+6, y+11), Text: label, typeface: small(), Paint: mutedColour})
		r := image.Rect(x, y, x+sample, y+14)
		x += size + 18
		return r
	}
	swatch := func(label string, style shapeStyle) {
		group.Boxes = append(group.Boxes, roundBox{Rectangle: entry(22, label), Radius: 4, shapeStyle: style})
	}
	labels := map[plan.Origin]string{plan.Declared: "declared", plan.Inferred: "inferred", plan.Structural: "order of the run"}
	for _, origin := range []plan.Origin{plan.Declared, plan.Inferred, plan.Structural} {
		if a.uses.origins[origin] {
			r := entry(32, labels[origin])
			from, to := image.Pt(r.Min.X, r.Min.Y+7), image.Pt(r.Max.X, r.Min.Y+7)
			group.Paths = append(group.Paths, arrow([]image.Point{from, from, to, to}, diagram.Edge{Origin: origin})...)
		}
	}
	if a.uses.stack {
		group.Boxes = append(group.Boxes, stackBox(entry(22, "arrows apply to all inside")))
	}
	if a.uses.standIn {
		swatch("stands in for one drawn elsewhere", shapeStyle{Fill: frameColour, Stroke: lineColour, Dashed: true})
	}
	if a.uses.conditional {
		group.Boxes = append(group.Boxes, roundBox{Rectangle: entry(22, "runs only if its condition holds"), shapeStyle: shapeStyle{Fill: cardColour, Stroke: lineColour}})
	}
	for _, outcome := range []plan.Outcome{plan.Succeeded, plan.Failed, plan.Cancelled, plan.Skipped} {
		if fill, stroke := outcomeColours(outcome); a.uses.outcomes[outcome] {
			swatch(a.g.Word(outcome), shapeStyle{Fill: fill, Stroke: stroke})
		}
	}
	if a.uses.critical {
		swatch("critical path", shapeStyle{Fill: cardColour, Stroke: purple, Width: 22})
	}
	for f := range families {
		if a.uses.families[f] {
			group.Boxes = append(group.Boxes, stripe(entry(4, f.String()).Min, 14, f.paint()))
		}
	}
	return group, y + lineHeight
}

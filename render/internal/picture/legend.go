package picture

import (
	"image"

	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render/internal/palette"
	"github.com/planrun/planrun/render/internal/scene"
	"github.com/planrun/planrun/render/internal/view"
)

// usage records what the picture has, so that the legend explains nothing else.
type usage struct {
	origins                  map[plan.Origin]bool
	outcomes                 map[plan.Outcome]bool
	families                 [families]bool
	stack, standIn, critical bool
}

// legend lays its entries out from y down, and gives the y below them.
func (a *artist) legend(y, width int) (group scene.Group, bottom int) {
	const lineHeight = 22
	x := margin
	// entry writes a label, and gives the place for its sample.
	entry := func(sample int, label string) image.Rectangle {
		size := sample + 6 + a.fonts.Width(label, small())
		if x > margin && x+size > margin+width {
			x, y = margin, y+lineHeight
		}
		group.Texts = append(group.Texts, scene.Text{At: image.Pt(x+sample+6, y+11), Text: label, Font: small(), Paint: palette.Muted})
		r := image.Rect(x, y, x+sample, y+14)
		x += size + 18
		return r
	}
	swatch := func(label string, style scene.Style) {
		group.Boxes = append(group.Boxes, scene.Box{Rectangle: entry(22, label), Radius: 4, Style: style})
	}
	labels := map[plan.Origin]string{plan.Declared: "declared", plan.Inferred: "inferred", plan.Structural: "order of the run"}
	for _, origin := range []plan.Origin{plan.Declared, plan.Inferred, plan.Structural} {
		if a.uses.origins[origin] {
			r := entry(32, labels[origin])
			from, to := image.Pt(r.Min.X, r.Min.Y+7), image.Pt(r.Max.X, r.Min.Y+7)
			group.Paths = append(group.Paths, arrow([]image.Point{from, from, to, to}, view.Edge{Origin: origin})...)
		}
	}
	if a.uses.stack {
		group.Boxes = append(group.Boxes, stackBox(entry(22, "arrows apply to all inside")))
	}
	if a.uses.standIn {
		swatch("stands in for one drawn elsewhere", scene.Style{Fill: palette.Box, Stroke: palette.Line, Dashed: true})
	}
	for _, outcome := range []plan.Outcome{plan.Succeeded, plan.Failed, plan.Cancelled, plan.Skipped} {
		if fill, stroke := palette.OfOutcome(outcome); a.uses.outcomes[outcome] {
			swatch(a.g.Word(outcome), scene.Style{Fill: fill, Stroke: stroke})
		}
	}
	if a.uses.critical {
		swatch("critical path", scene.Style{Fill: palette.Card, Stroke: palette.Purple, Width: 22})
	}
	for f := range families {
		if a.uses.families[f] {
			group.Boxes = append(group.Boxes, stripe(entry(4, f.String()).Min, 14, f.paint()))
		}
	}
	return group, y + lineHeight
}

package picture

import (
	"cmp"
	"image"
	"slices"
	"strings"

	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render/internal/layout"
	"github.com/planrun/planrun/render/internal/palette"
	"github.com/planrun/planrun/render/internal/scene"
	"github.com/planrun/planrun/render/internal/view"
)

const (
	cardHeight, gateHeight = 42, 26
	minCard, maxName       = 130, 52
	cardLeft, cardRight    = 16, 10
)

func small() scene.Font  { return scene.Font{Size: 11} }
func tag() scene.Font    { return scene.Font{Size: 10, Bold: true} }
func normal() scene.Font { return scene.Font{Size: 13} }

// card is a node, or a stand-in for one that is drawn in another frame.
type card struct {
	layout.Item
	node            int
	standIn         bool
	kind, name, tag string
}

func (a *artist) card(node int, at address, standIn bool, contains int) card {
	section, room := at.section, at.namespace
	n := &a.g.Nodes[node]
	c := card{node: node, standIn: standIn, kind: view.Shorten(n.Kind, 32), name: view.Shorten(n.Name, maxName)}
	c.Key = n.Kind + "\x00" + n.Name
	if n.Barrier() {
		return a.gate(c, n.Name)
	}
	switch {
	case standIn && n.Section != section:
		c.kind += " · in " + view.Shorten(a.g.Sections[n.Section].Name, 24)
	case standIn && n.Namespace != room && n.Namespace != "":
		c.kind += " · in " + view.Shorten(n.Namespace, 24)
	case contains > 0:
		c.kind, c.First = c.kind+" · before all that is in it", true
	case n.Role == view.Object && n.Namespace == "" && room != "" && !clusterWideByName(n.Kind):
		c.kind += " · cluster-wide"
	}
	if !standIn {
		c.tag = a.tagOf(n)
	}
	top := a.fonts.Width(c.kind, small())
	if c.tag != "" {
		top += 12 + a.fonts.Width(c.tag, tag())
	}
	c.Size = image.Pt(max(minCard, cardLeft+cardRight+max(top, a.fonts.Width(c.name, normal()))), cardHeight)
	return c
}

// gate breaks a barrier's title into two lines if it is long.
func (a *artist) gate(c card, title string) card {
	c.kind, c.name = "", view.Shorten(title, 2*maxName)
	c.Size.Y, c.Rigid, c.Key = gateHeight, true, "~"+title
	if cut := strings.LastIndex(c.name[:min(len(c.name)/2+4, len(c.name))], " "); len(c.name) > 28 && cut > 0 {
		c.kind, c.name, c.Size.Y, c.Rigid = c.name[:cut], c.name[cut+1:], cardHeight, false
	}
	c.Size.X = max(a.fonts.Width(c.kind, small()), a.fonts.Width(c.name, small())) + 26
	return c
}

func clusterWideByName(kind string) bool {
	return strings.HasPrefix(kind, "Cluster") || kind == "Namespace" || kind == "CustomResourceDefinition" ||
		strings.HasSuffix(kind, "WebhookConfiguration")
}

// tagOf gives the word in a card's corner. Colour is never the only sign of an outcome.
func (a *artist) tagOf(n *view.Node) string {
	var words []string
	if n.Verb != string(plan.Created) || !a.onlyCreates {
		words = append(words, view.Shorten(n.Verb, 20))
	}
	if n.Outcome != "" && n.Outcome != plan.Succeeded {
		words = append(words, a.g.Word(n.Outcome))
	}
	if start, end := n.Span(); !start.IsZero() {
		words = append(words, view.Duration(end.Sub(start)))
	}
	return strings.Trim(strings.Join(words, " · "), " ·")
}

func (a *artist) drawCard(c card, r image.Rectangle) scene.Group {
	n := &a.g.Nodes[c.node]
	fill, stroke := palette.OfNode(n)
	if !a.plain && n.Outcome == "" && !n.Barrier() {
		// Beside outcomes, a red card would read as a failure.
		fill, stroke = palette.Card, palette.Border
	}
	box := scene.Box{Rectangle: r, Radius: 7, Style: scene.Style{Fill: fill, Stroke: stroke, Dashed: c.standIn}}
	group := scene.Group{Class: "node", Nodes: []int{c.node}, Tooltip: strings.TrimSpace(n.Label() + "\n" + n.Source)}
	ink := palette.Ink
	switch {
	case c.standIn:
		box.Fill, box.Stroke, ink = palette.Box, palette.Line, palette.Muted
		group.Class = "node stand-in"
		a.uses.standIn = true
	case n.Outcome == plan.Failed || n.Focused:
		box.Width = 22
	case n.Critical && !n.Barrier():
		box.Stroke, box.Width = palette.Purple, 22
	case n.Outcome == plan.Skipped || n.Verb == string(plan.Unchanged):
		ink = palette.Muted
	}
	if n.Barrier() {
		box.Radius, box.Stroke = r.Dy()/2, palette.Line
		group.Boxes = []scene.Box{box}
		for i, line := range slices.DeleteFunc([]string{c.kind, c.name}, func(s string) bool { return s == "" }) {
			at := r.Min.Add(image.Pt((r.Dx()-a.fonts.Width(line, small()))/2, 17+15*i))
			group.Texts = append(group.Texts, scene.Text{At: at, Text: line, Font: small(), Paint: palette.Muted})
		}
		return group
	}
	group.Boxes = []scene.Box{box}
	if a.plain {
		f := familyOf(n)
		a.uses.families[f] = true
		group.Boxes = append(group.Boxes, stripe(r.Min.Add(image.Pt(6, 8)), r.Dy()-16, f.paint()))
	}
	a.uses.outcomes[n.Outcome] = true
	a.uses.critical = a.uses.critical || n.Critical
	baseline := 33
	if c.kind == "" && c.tag == "" {
		baseline = 26
	}
	group.Texts = []scene.Text{
		{At: r.Min.Add(image.Pt(cardLeft, 16)), Text: c.kind, Font: small(), Paint: palette.Muted},
		{At: r.Min.Add(image.Pt(cardLeft, baseline)), Text: c.name, Font: normal(), Paint: ink},
		{At: image.Pt(r.Max.X-cardRight, r.Min.Y+16), Text: c.tag, Font: tag(), Paint: tagPaint(n), End: true},
	}
	return group
}

func stripe(at image.Point, height int, paint palette.Paint) scene.Box {
	return scene.Box{Rectangle: image.Rectangle{at, at.Add(image.Pt(4, height))}, Radius: 2, Style: scene.Style{Fill: paint}}
}

func tagPaint(n *view.Node) palette.Paint {
	switch {
	case n.Outcome == plan.Skipped:
		return palette.Muted
	case n.Destructive:
		return palette.Red
	case n.Outcome != "":
		_, stroke := palette.OfOutcome(n.Outcome)
		return stroke
	}
	return cmp.Or(map[plan.Effect]palette.Paint{
		plan.Created: palette.Green, plan.Updated: palette.Amber, plan.Repaired: palette.Amber,
		plan.Adopted: palette.Blue, plan.HookRun: palette.Purple,
	}[plan.Effect(n.Verb)], palette.Muted)
}

package picture

import (
	"cmp"
	"image"
	"slices"
	"strings"

	"github.com/planrun/planrun/internal/text"
	"github.com/planrun/planrun/operation"
	"github.com/planrun/planrun/plan"
	"github.com/planrun/planrun/render/internal/diagram"
	"github.com/planrun/planrun/render/internal/layout"
)

const (
	cardHeight, gateHeight = 42, 26
	minCard, maxName       = 130, 52
	cardLeft, cardRight    = 16, 10
)

func small() typeface  { return typeface{Size: 11} }
func tag() typeface    { return typeface{Size: 10, Bold: true} }
func normal() typeface { return typeface{Size: 13} }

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
	c := card{node: node, standIn: standIn, kind: text.CutMiddle(n.Kind, 32), name: text.CutMiddle(n.Name, maxName)}
	c.Key = n.Kind + "\x00" + n.Name
	if n.Barrier() {
		return a.gate(c, n.Name)
	}
	switch {
	case n.Outside != "":
		c.kind += " · of " + text.CutMiddle(n.Outside, 32)
	case n.If != "" && !standIn:
		c.kind, a.uses.conditional = strings.TrimPrefix(c.kind+" · "+text.Cut(n.If, 48), " · "), true
	case standIn && n.Role == diagram.Release:
		c.kind = text.CutMiddle(a.g.Sections[n.Section].Name, 32)
	case standIn && n.Section != section:
		c.kind += " · in " + text.CutMiddle(a.g.Sections[n.Section].Name, 24)
	case standIn && n.Namespace != room && n.Namespace != "":
		c.kind += " · in " + text.CutMiddle(n.Namespace, 24)
	case contains > 0:
		c.kind, c.First = c.kind+" · before all that is in it", true
	case n.Role == diagram.Object && n.Namespace == "" && room != "" && !clusterWideByName(n.Kind):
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
	c.kind, c.name = "", text.CutMiddle(title, 2*maxName)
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
func (a *artist) tagOf(n *diagram.Node) string {
	var words []string
	if n.Verb != string(plan.Created) || !a.onlyCreates || a.g.Sections[n.Section].Name == string(operation.PhaseBegin) {
		words = append(words, text.CutMiddle(n.Action(), 20))
	}
	if result := a.g.Result(n); result != "" && result != a.g.Word(plan.Succeeded) {
		words = append(words, result)
	}
	if start, end := n.Span(); !start.IsZero() {
		words = append(words, text.Precise(end.Sub(start)))
	}
	return strings.Trim(strings.Join(append(words, n.Undo), " · "), " ·")
}

func (a *artist) drawCard(c card, r image.Rectangle) figure {
	n := &a.g.Nodes[c.node]
	fill, stroke := nodeColours(n)
	if !a.plain && n.Outcome == "" && !n.Barrier() {
		// Beside outcomes, a red card would read as a failure.
		fill, stroke = cardColour, borderColour
	}
	box := roundBox{Rectangle: r, Radius: 7, shapeStyle: shapeStyle{Fill: fill, Stroke: stroke, Dashed: c.standIn}}
	group := figure{Class: "node", Nodes: []int{c.node}, Tooltip: strings.TrimSpace(n.Label() + "\n" + n.Source)}
	ink := inkColour
	switch {
	case c.standIn:
		box.Fill, box.Stroke, ink = frameColour, lineColour, mutedColour
		group.Class = "node stand-in"
		a.uses.standIn = true
	case n.Outcome == plan.Failed || n.Focused:
		box.Width = 22
	case n.Critical && !n.Barrier():
		box.Stroke, box.Width = purple, 22
	case n.Outcome == plan.Skipped || n.Verb == string(plan.Unchanged):
		ink = mutedColour
	}
	if n.If != "" && !c.standIn {
		box.Radius, box.Stroke = 0, cmp.Or(map[colour]colour{borderColour: lineColour}[box.Stroke], box.Stroke)
	}
	if n.Barrier() {
		box.Radius, box.Stroke = r.Dy()/2, lineColour
		group.Boxes = []roundBox{box}
		for i, line := range slices.DeleteFunc([]string{c.kind, c.name}, func(s string) bool { return s == "" }) {
			at := r.Min.Add(image.Pt((r.Dx()-a.fonts.Width(line, small()))/2, 17+15*i))
			group.Texts = append(group.Texts, caption{At: at, Text: line, typeface: small(), Paint: mutedColour})
		}
		return group
	}
	group.Boxes = []roundBox{box}
	if a.plain && n.Role != diagram.Release {
		f := familyOf(n)
		a.uses.families[f] = true
		group.Boxes = append(group.Boxes, stripe(r.Min.Add(image.Pt(6, 8)), r.Dy()-16, f.paint()))
	}
	a.uses.outcomes[n.Outcome] = true
	a.uses.critical = a.uses.critical || n.Critical && !c.standIn
	baseline := 33
	if c.kind == "" && c.tag == "" {
		baseline = 26
	}
	group.Texts = []caption{
		{At: r.Min.Add(image.Pt(cardLeft, 16)), Text: c.kind, typeface: small(), Paint: mutedColour},
		{At: r.Min.Add(image.Pt(cardLeft, baseline)), Text: c.name, typeface: normal(), Paint: ink},
		{At: image.Pt(r.Max.X-cardRight, r.Min.Y+16), Text: c.tag, typeface: tag(), Paint: tagPaint(n), End: true},
	}
	return group
}

func stripe(at image.Point, height int, paint colour) roundBox {
	return roundBox{Rectangle: image.Rectangle{at, at.Add(image.Pt(4, height))}, Radius: 2, shapeStyle: shapeStyle{Fill: paint}}
}

func tagPaint(n *diagram.Node) colour {
	switch {
	case n.Outcome == plan.Skipped:
		return mutedColour
	case n.Destructive:
		return red
	case n.Outcome != "":
		_, stroke := outcomeColours(n.Outcome)
		return stroke
	}
	return cmp.Or(map[plan.Effect]colour{
		plan.Created: green, plan.Updated: amber, plan.Repaired: amber,
		plan.Adopted: blue, plan.HookRun: purple,
	}[plan.Effect(n.Verb)], mutedColour)
}

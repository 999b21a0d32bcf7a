package picture

import (
	"fmt"
	"html"
	"strings"
)

// SVG gives the picture as a document of its own, which follows the viewer's theme.
func (s *Picture) SVG() string {
	return s.svg("<style>@media (prefers-color-scheme:dark){" + DarkCSS("") + "}</style>\n")
}

// Inline gives the picture as an element for a page that has the dark rules.
func (s *Picture) Inline() string { return s.svg("") }

// svg paints with attributes, which every viewer honours; the classes are for the dark rules.
func (s *Picture) svg(style string) string {
	var b strings.Builder
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" aria-label="%[3]s"`+
		` font-family="Helvetica, Arial, 'Liberation Sans', sans-serif">`+"\n%[4]s", s.Size.X, s.Size.Y, escape(s.Title), style)
	for _, g := range s.Groups {
		b.WriteString("<g")
		if g.Class != "" {
			fmt.Fprintf(&b, ` class="%s" data-n="%s"`, g.Class, strings.Trim(fmt.Sprint(g.Nodes), "[]"))
		}
		b.WriteString(">")
		if g.Tooltip != "" {
			b.WriteString("<title>" + escape(g.Tooltip) + "</title>")
		}
		for _, r := range g.Boxes {
			fmt.Fprintf(&b, `<rect x="%d" y="%d" width="%d" height="%d" rx="%d"%s/>`, r.Min.X, r.Min.Y, r.Dx(), r.Dy(), r.Radius, r.attributes())
		}
		for _, p := range g.Paths {
			fmt.Fprintf(&b, `<path d="%s"%s/>`, p.data(), p.attributes())
		}
		for _, t := range g.Texts {
			s.writeText(&b, t)
		}
		b.WriteString("</g>\n")
	}
	b.WriteString("</svg>\n")
	return b.String()
}

// writeText fixes the text's length, so that it fits its box whichever font the viewer has.
func (s *Picture) writeText(b *strings.Builder, t caption) {
	if t.Text == "" {
		return
	}
	fmt.Fprintf(b, `<text x="%d" y="%d" font-size="%d" textLength="%d" lengthAdjust="spacingAndGlyphs"%s`,
		t.At.X, t.At.Y, t.Size, s.fonts.Width(t.Text, t.typeface), shapeStyle{Fill: t.Paint}.attributes())
	if t.Bold {
		b.WriteString(` font-weight="bold"`)
	}
	if t.End {
		b.WriteString(` text-anchor="end"`)
	}
	b.WriteString(">" + escape(t.Text) + "</text>")
}

func (p spline) data() string {
	data := fmt.Sprintf("M%d %d", p.Points[0].X, p.Points[0].Y)
	for i := 1; i+2 < len(p.Points); i += 3 {
		a, b, c := p.Points[i], p.Points[i+1], p.Points[i+2]
		if a == p.Points[i-1] && b == c {
			data += fmt.Sprintf("L%d %d", c.X, c.Y)
		} else {
			data += fmt.Sprintf("C%d %d %d %d %d %d", a.X, a.Y, b.X, b.Y, c.X, c.Y)
		}
	}
	return data
}

func (s shapeStyle) attributes() string {
	text, classes := ` fill="none"`, ""
	if s.Fill != noColour {
		text, classes = fmt.Sprintf(` fill="%s"`, s.Fill.Light()), fmt.Sprintf("f%d", s.Fill)
	}
	if s.Stroke != noColour {
		text, classes = text+fmt.Sprintf(` stroke="%s"`, s.Stroke.Light()), classes+fmt.Sprintf(" s%d", s.Stroke)
	}
	if s.Width != 0 {
		text += fmt.Sprintf(` stroke-width="%d.%d"`, s.Width/10, s.Width%10)
	}
	if s.Dashed {
		text += fmt.Sprintf(` stroke-dasharray="%d %d"`, dash, dashGap)
	}
	return text + ` class="` + strings.TrimSpace(classes) + `"`
}

// escape also replaces the characters that XML cannot hold in any form.
func escape(text string) string {
	return html.EscapeString(strings.Map(func(r rune) rune {
		if r < ' ' && r != '\n' || r == 0xfffe || r == 0xffff {
			return '\ufffd'
		}
		return r
	}, text))
}

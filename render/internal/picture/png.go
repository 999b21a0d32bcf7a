package picture

import (
	"fmt"
	"image"
	"image/draw"
	"image/png"
	"io"
	"math"

	"golang.org/x/image/font/sfnt"
	"golang.org/x/image/math/fixed"
	"golang.org/x/image/vector"
)

// A PNG is drawn at twice the picture's size, or as near to that as these allow.
const (
	maxPixels = 10_000_000
	maxSide   = 16_000
)

type canvas struct {
	img    *image.RGBA
	scale  float64
	fonts  *fontSet
	raster vector.Rasterizer
}

// PNG writes the picture in the light theme.
func (s *Picture) PNG(w io.Writer) error {
	width, height := float64(s.Size.X), float64(s.Size.Y)
	scale := min(2, math.Sqrt(maxPixels/(width*height)), maxSide/max(width, height))
	c := &canvas{img: image.NewRGBA(image.Rect(0, 0, max(int(width*scale), 1), max(int(height*scale), 1))), scale: scale, fonts: s.fonts}
	c.fillRect(c.img.Rect, pageColour)
	for _, g := range s.Groups {
		for _, b := range g.Boxes {
			c.box(b)
		}
		for _, p := range g.Paths {
			line := flatten(p.Points, scale)
			c.fill(p.Fill, line)
			c.stroke(p.shapeStyle, line)
		}
		for _, t := range g.Texts {
			c.text(t)
		}
	}
	if err := png.Encode(w, c.img); err != nil {
		return fmt.Errorf("write the PNG: %w", err)
	}
	return nil
}

func (c *canvas) fillRect(r image.Rectangle, paint colour) {
	draw.Draw(c.img, r, image.NewUniform(paint.RGBA()), image.Point{}, draw.Src)
}

// box rasterises only its top and bottom: the middle of a large box is most of the picture.
func (c *canvas) box(b roundBox) {
	at := func(p image.Point) point {
		return point{math.Round(float64(p.X) * c.scale), math.Round(float64(p.Y) * c.scale)}
	}
	lo, hi, radius := at(b.Min), at(b.Max), float64(b.Radius)*c.scale
	line := roundRect(lo, hi, radius)
	if edge := math.Ceil(radius); b.Fill != noColour && hi.y-lo.y > 4*edge {
		c.fill(b.Fill, roundRect(lo, point{hi.x, lo.y + 2*edge}, radius))
		c.fill(b.Fill, roundRect(point{lo.x, hi.y - 2*edge}, hi, radius))
		c.fillRect(image.Rect(int(lo.x), int(lo.y+edge), int(hi.x), int(hi.y-edge)), b.Fill)
	} else {
		c.fill(b.Fill, line)
	}
	c.stroke(b.shapeStyle, line)
}

// stroke paints a few segments at a time, since the rasteriser's work is the area round them.
func (c *canvas) stroke(s shapeStyle, line []point) {
	if s.Stroke == noColour {
		return
	}
	half := c.scale * float64(max(s.Width, 10)) / 20
	pieces := [][]point{line}
	if s.Dashed {
		pieces = dashes(line, dash*c.scale, dashGap*c.scale)
	}
	for _, piece := range pieces {
		var quads [][]point
		for i := 1; i < len(piece); i++ {
			quads = append(quads, widened(piece[i-1], piece[i], half))
			if r := bounds(quads); r.Dx()*r.Dy() > 4096 || i == len(piece)-1 {
				c.fill(s.Stroke, quads...)
				quads = nil
			}
		}
	}
}

// fill paints polygons together, so that one can cut a hole in another.
func (c *canvas) fill(paint colour, polygons ...[]point) {
	r := bounds(polygons).Intersect(c.img.Rect)
	if paint == noColour || r.Empty() {
		return
	}
	c.raster.Reset(r.Dx(), r.Dy())
	for _, polygon := range polygons {
		for i, p := range polygon {
			x, y := float32(p.x-float64(r.Min.X)), float32(p.y-float64(r.Min.Y))
			if i == 0 {
				c.raster.MoveTo(x, y)
			} else {
				c.raster.LineTo(x, y)
			}
		}
		c.raster.ClosePath()
	}
	c.raster.Draw(c.img, r, image.NewUniform(paint.RGBA()), image.Point{})
}

func (c *canvas) text(t caption) {
	pen := point{float64(t.At.X) * c.scale, math.Round(float64(t.At.Y) * c.scale)}
	if t.End {
		pen.x -= float64(c.fonts.Width(t.Text, t.typeface)) * c.scale
	}
	face, unit := c.fonts.face(t.Bold), float64(t.Size)*c.scale/em
	for _, r := range t.Text {
		// A glyph that the font lacks is glyph 0, an empty box.
		index, _ := face.GlyphIndex(&c.fonts.buffer, r)
		segments, _ := face.LoadGlyph(&c.fonts.buffer, index, fixed.I(em), nil)
		at := func(p fixed.Point26_6) point {
			return pen.plus(point{float64(int(p.X)*glyphScale(r)) / 100, float64(p.Y)}.times(unit / 64))
		}
		var contours [][]point
		for _, s := range segments {
			last := len(contours) - 1
			switch s.Op {
			case sfnt.SegmentOpMoveTo:
				contours = append(contours, []point{at(s.Args[0])})
			case sfnt.SegmentOpLineTo:
				contours[last] = append(contours[last], at(s.Args[0]))
			case sfnt.SegmentOpQuadTo:
				contours[last] = curve(contours[last], 3, at(s.Args[0]), at(s.Args[1]))
			case sfnt.SegmentOpCubeTo:
				contours[last] = curve(contours[last], 3, at(s.Args[0]), at(s.Args[1]), at(s.Args[2]))
			}
		}
		c.fill(t.Paint, contours...)
		pen.x += float64(c.fonts.advance(glyph{r, t.Bold})) * unit
	}
}

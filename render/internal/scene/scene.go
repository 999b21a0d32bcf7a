// Package scene is a drawing as a list of shapes, and writes it as SVG and as PNG.
package scene

import (
	"image"

	"github.com/planrun/planrun/render/internal/palette"
)

// Scene is a whole drawing. Later groups lie on top of earlier ones.
type Scene struct {
	Title  string
	Size   image.Point
	Groups []Group
}

// Group is shapes that mean one thing.
type Group struct {
	// Class and Nodes let a page find the group: Nodes holds a node's number, or
	// those at the two ends of each edge that a line draws.
	Class   string
	Nodes   []int
	Tooltip string
	Boxes   []Box
	Paths   []Path
	Texts   []Text
}

// Style is how a shape is painted.
type Style struct {
	Fill, Stroke palette.Paint
	// Width is the stroke's, in tenths of a pixel; zero means one pixel.
	Width  int
	Dashed bool
}

const dash, dashGap = 5, 3

// Box is a rectangle with round corners.
type Box struct {
	image.Rectangle
	Radius int
	Style
}

// Path is a start and then three points for each cubic Bézier curve.
type Path struct {
	Points []image.Point
	Style
}

// Polygon gives the filled path through corners.
func Polygon(fill palette.Paint, corners ...image.Point) Path {
	points := corners[:1:1]
	for i, c := range corners[1:] {
		points = append(points, corners[i], c, c)
	}
	return Path{points, Style{Fill: fill}}
}

// Text is one line. At is the left end of its baseline, or the right end if End is set.
type Text struct {
	At   image.Point
	Text string
	Font
	Paint palette.Paint
	End   bool
}

// Font is a size in pixels and a weight.
type Font struct {
	Size int
	Bold bool
}

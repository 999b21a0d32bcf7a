package picture

import (
	"image"
)

// Picture is a whole drawing. Later groups lie on top of earlier ones.
type Picture struct {
	Title  string
	Size   image.Point
	Groups []figure
	fonts  *fontSet
}

// figure is shapes that mean one thing.
type figure struct {
	// Class and Nodes let a page find the group: Nodes holds a node's number, or
	// those at the two ends of each edge that a line draws.
	Class   string
	Nodes   []int
	Tooltip string
	Boxes   []roundBox
	Paths   []spline
	Texts   []caption
}

// moved shifts the figure's shapes in place, and returns it.
func (f figure) moved(by image.Point) figure {
	for i := range f.Boxes {
		f.Boxes[i].Rectangle = f.Boxes[i].Add(by)
	}
	for _, path := range f.Paths {
		for i := range path.Points {
			path.Points[i] = path.Points[i].Add(by)
		}
	}
	for i := range f.Texts {
		f.Texts[i].At = f.Texts[i].At.Add(by)
	}
	return f
}

// shapeStyle is how a shape is painted.
type shapeStyle struct {
	Fill, Stroke colour
	// Width is the stroke's, in tenths of a pixel; zero means one pixel.
	Width  int
	Dashed bool
}

const dash, dashGap = 5, 3

// roundBox is a rectangle with round corners.
type roundBox struct {
	image.Rectangle
	Radius int
	shapeStyle
}

// spline is a start and then three points for each cubic Bézier curve.
type spline struct {
	Points []image.Point
	shapeStyle
}

// filledPolygon gives the filled path through corners.
func filledPolygon(fill colour, corners ...image.Point) spline {
	points := corners[:1:1]
	for i, c := range corners[1:] {
		points = append(points, corners[i], c, c)
	}
	return spline{points, shapeStyle{Fill: fill}}
}

// caption is one line. At is the left end of its baseline, or the right end if End is set.
type caption struct {
	At   image.Point
	Text string
	typeface
	Paint colour
	End   bool
}

// typeface is a size in pixels and a weight.
type typeface struct {
	Size int
	Bold bool
}

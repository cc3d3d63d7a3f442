package report

import (
	"fmt"
	"image/color"
	"strings"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// look is how one variant appears throughout. The shape and the dashes repeat
// what the colour says, for grey print and for more variants than there are
// colours that everyone can tell apart.
type look struct {
	colour color.NRGBA
	shape  []vg.Point
	dashes []vg.Length
}

// palette is slate for the baseline, then the colour-blind safe sets of Okabe
// and Ito and of Paul Tol, without their yellows, which fade on white.
var palette = []uint32{
	0x4d5663, 0x0072b2, 0xe69f00, 0x009e73, 0xcc79a7, 0x56b4e9, 0xd55e00,
	0x332288, 0x999933, 0x882255, 0x44aa99, 0xaa4499, 0x117733, 0x661100, 0x6699cc, 0x000000,
}

// shapes are outlines around the origin, about one unit in radius.
var shapes = [][]vg.Point{
	{{X: -.85, Y: -.85}, {X: .85, Y: -.85}, {X: .85, Y: .85}, {X: -.85, Y: .85}},
	{{X: 1}, {X: .87, Y: .5}, {X: .5, Y: .87}, {Y: 1}, {X: -.5, Y: .87}, {X: -.87, Y: .5}, {X: -1}, {X: -.87, Y: -.5}, {X: -.5, Y: -.87}, {Y: -1}, {X: .5, Y: -.87}, {X: .87, Y: -.5}},
	{{Y: 1.1}, {X: -1.1, Y: -.9}, {X: 1.1, Y: -.9}},
	{{Y: 1.2}, {X: -1.1}, {Y: -1.2}, {X: 1.1}},
	{{Y: -1.1}, {X: -1.1, Y: .9}, {X: 1.1, Y: .9}},
}

func lookOf(index int) look {
	l := look{colour: rgb(palette[index%len(palette)]), shape: shapes[index%len(shapes)]}
	if index >= 7 {
		l.dashes = []vg.Length{5, 2}
	}
	return l
}

func rgb(hex uint32) color.NRGBA {
	return color.NRGBA{uint8(hex >> 16), uint8(hex >> 8), uint8(hex), 0xff}
}

// Colour is the look's colour in CSS.
func (l look) Colour() string {
	return fmt.Sprintf("#%02x%02x%02x", l.colour.R, l.colour.G, l.colour.B)
}

// Outline is the look's shape as the points of an SVG polygon.
func (l look) Outline() string {
	return strings.Join(each(l.shape, func(p vg.Point) string { return fmt.Sprintf("%g,%g", p.X, -p.Y) }), " ")
}

func (l look) faded() color.NRGBA {
	l.colour.A = 0x66
	return l.colour
}

func (l look) line() draw.LineStyle {
	return draw.LineStyle{Color: l.colour, Width: 1.6, Dashes: l.dashes}
}

func (l look) mark(c draw.Canvas, at vg.Point, radius vg.Length, fill color.Color) {
	c.FillPolygon(fill, each(l.shape, func(p vg.Point) vg.Point { return at.Add(p.Scale(radius)) }))
}

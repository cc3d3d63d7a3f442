package report

import (
	"bytes"
	"fmt"
	"html/template"
	"image/color"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// Every chart is about as wide as a phone, so that one drawing reads well in a
// single column there and in three or four on a laptop or on paper.
const (
	chartWidth  = 310
	titleHeight = 24
	// The data area of every panel has the same margins, which aligns them.
	leftMargin, rightMargin = 38, 16
)

var (
	typeface = font.Font{Typeface: "Liberation", Variant: "Sans", Size: 11}
	ink      = rgb(0x1c2430)
	muted    = rgb(0x596273)
	rule     = rgb(0xe0e3e8)
)

// panel is one pair of axes. The y axis's label stands level above it.
type panel struct {
	x, y   axis
	height vg.Length
	// under is drawn before the grid, and over after it.
	under, over layer
}

// layer draws in the coordinates of a panel's axes.
type layer func(c canvas)

// Plot makes a layer a plot.Plotter.
func (l layer) Plot(c draw.Canvas, p *plot.Plot) {
	if l != nil {
		l(canvas{c, p})
	}
}

type canvas struct {
	draw.Canvas
	plot *plot.Plot
}

// at places a pair of values, holding it within the axes.
func (c canvas) at(x, y float64) vg.Point {
	place := func(a *plot.Axis, value float64) float64 { return a.Norm(min(max(value, a.Min), a.Max)) }
	return vg.Point{X: c.X(place(&c.plot.X, x)), Y: c.Y(place(&c.plot.Y, y))}
}

func (c canvas) curve(style draw.LineStyle, points plotter.XYs) {
	c.StrokeLines(style, each(points, func(p plotter.XY) vg.Point { return c.at(p.X, p.Y) }))
}

func (c canvas) box(fill color.Color, from, to vg.Point) {
	c.FillPolygon(fill, []vg.Point{from, {X: to.X, Y: from.Y}, to, {X: from.X, Y: to.Y}})
}

// limit draws a bound of the SLO between two points, and names it.
func (c canvas) limit(name string, from, to vg.Point) {
	c.StrokeLines(draw.LineStyle{Color: ink, Width: 0.8, Dashes: []vg.Length{3, 3}}, []vg.Point{from, to})
	c.FillText(lettering(muted, draw.XRight), to.Add(vg.Point{X: -3, Y: -7}), name)
}

func lettering(colour color.Color, align text.XAlignment) text.Style {
	return text.Style{Color: colour, Font: typeface, XAlign: align, YAlign: draw.YCenter, Handler: plot.DefaultTextHandler}
}

func (p panel) draw(c draw.Canvas) {
	c.FillText(lettering(ink, draw.XLeft), vg.Point{X: c.Min.X, Y: c.Max.Y - 10}, clip(p.y.label, 56))
	c.Max.Y -= titleHeight
	plt := plot.New()
	plt.BackgroundColor = nil
	p.x.apply(&plt.X)
	p.y.apply(&plt.Y)
	plt.X.Label.Text = p.x.label
	grid := plotter.NewGrid()
	grid.Horizontal = draw.LineStyle{Color: rule, Width: 0.7}
	grid.Vertical = grid.Horizontal
	plt.Add(p.under, grid, p.over)

	left := vg.Length(leftMargin)
	if len(p.y.ticks) == 0 {
		left = 0
	}
	data := plt.DataCanvas(c)
	plt.Draw(draw.Crop(c, max(left-data.Min.X, 0), min(chartWidth-rightMargin-data.Max.X, 0), 0, 0))
}

// chart stacks panels into an SVG element. The SVG canvas escapes all text.
func chart(description string, panels ...panel) template.HTML {
	var height vg.Length
	for _, p := range panels {
		height += p.height
	}
	svg := vgsvg.New(chartWidth, height)
	top := height
	for _, p := range panels {
		p.draw(draw.Crop(draw.New(svg), 0, 0, top-p.height, top-height))
		top -= p.height
	}
	var file bytes.Buffer
	_, _ = svg.WriteTo(&file) // a buffer does not fail
	// The file's prologue fixes a size in points; in a page the chart takes its column's.
	drawing := file.Bytes()[bytes.Index(file.Bytes(), []byte("<g ")):]
	return template.HTML(fmt.Sprintf(`<svg class="chart" viewBox="0 0 %d %.0f" role="img" aria-label="%s">%s`,
		chartWidth, height, template.HTMLEscapeString(description), drawing))
}

// rowChart gives each variant a row along one axis, under its name. row gets
// the height of the row's middle.
func rowChart(x axis, variants []*variant, row func(c canvas, v *variant, y float64)) template.HTML {
	const rowHeight = 33
	n := float64(len(variants))
	title := x.label
	x.label = ""
	return chart(title+" by variant", panel{
		x: x, y: axis{label: title, max: n}, height: vg.Length(titleHeight + 22 + rowHeight*n),
		over: func(c canvas) {
			for i, v := range variants {
				y := n - float64(i) - 0.72
				c.FillText(lettering(muted, draw.XLeft), c.at(x.min, y).Add(vg.Point{X: 3, Y: 15}), clip(v.Name, 28))
				row(c, v, y)
			}
		},
	})
}

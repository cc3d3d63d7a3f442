package report

import (
	"html/template"
	"math"
	"slices"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/contend-lab/contend/results"
)

// TradeOffs sets the job's time against what it does to the traffic and the server.
func (s *study) TradeOffs() []template.HTML {
	if !s.has("job.seconds") {
		return nil
	}
	return each(s.known("traffic.p99_ms", slowRequests, totalCPU), func(m results.Metric) template.HTML {
		return s.scatter(describe("job.seconds"), m)
	})
}

func (s *study) scatter(across, up results.Metric) template.HTML {
	x, y := s.axisFor(across), s.axisFor(up)
	return chart(y.label+" against "+across.Label, panel{x: x, y: y, height: 270, over: func(c canvas) {
		if bound, ok := s.sharedBound(up.Name); ok && y.contains(bound) {
			c.limit("SLO", c.at(x.min, bound), c.at(x.max, bound))
		}
		if bound, ok := s.sharedBound(across.Name); ok && x.contains(bound) {
			c.limit("deadline", c.at(bound, y.min), c.at(bound, y.max))
		}
		var placed []*variant
		var taken []vg.Rectangle
		for _, v := range s.Ranked {
			for _, t := range v.ValidTrials() {
				tx, okX := t.Metrics[across.Name]
				if ty, okY := t.Metrics[up.Name]; okX && okY {
					v.Look.mark(c.Canvas, c.at(tx, ty), 2.4, v.Look.faded())
				}
			}
			mx, okX := s.mean(v, across.Name)
			if my, okY := s.mean(v, up.Name); okX && okY {
				at, reach := c.at(mx, my), vg.Point{X: 6, Y: 6}
				placed, taken = append(placed, v), append(taken, vg.Rectangle{Min: at.Sub(reach), Max: at.Add(reach)})
			}
		}
		for i, v := range placed {
			at := taken[i].Min.Add(taken[i].Max).Scale(0.5)
			v.Look.mark(c.Canvas, at, 5, v.Look.colour)
			taken = c.name(clip(v.Label(), 40), at, taken)
		}
	}})
}

// axisFor covers a metric's trials, and its bound unless that would squeeze them.
func (s *study) axisFor(m results.Metric) axis {
	values := s.values(m.Name)
	if bound, ok := s.sharedBound(m.Name); ok && bound < 3*slices.Max(values) {
		values = append(values, bound)
	}
	return logAxis(m.Label, m.Unit, values)
}

// name writes beside a point wherever there is room, and returns what is then
// taken. In a crowd it writes nothing, and the legend serves.
func (c canvas) name(text string, at vg.Point, taken []vg.Rectangle) []vg.Rectangle {
	style := lettering(ink, draw.XLeft)
	width := style.Width(text)
	for _, offset := range []vg.Point{{X: 9}, {X: -9 - width}, {X: -width / 2, Y: 13}, {X: -width / 2, Y: -13}, {X: 4, Y: 13}, {X: 4, Y: -13}} {
		start := at.Add(offset)
		room := vg.Rectangle{Min: start.Sub(vg.Point{Y: 6}), Max: start.Add(vg.Point{X: width, Y: 6})}
		if c.Contains(room.Min) && c.Contains(room.Max) && !slices.ContainsFunc(taken, func(other vg.Rectangle) bool { return overlap(room, other) }) {
			c.FillText(style, start, text)
			return append(taken, room)
		}
	}
	return taken
}

func overlap(a, b vg.Rectangle) bool {
	return a.Min.X < b.Max.X && b.Min.X < a.Max.X && a.Min.Y < b.Max.Y && b.Min.Y < a.Max.Y
}

// Spreads shows every valid trial of the key metrics.
func (s *study) Spreads() []template.HTML {
	return each(s.keyMetrics(), func(m results.Metric) template.HTML {
		variants := filter(s.Ranked, func(v *variant) bool { return len(v.Values(m.Name)) > 0 })
		return rowChart(logAxis(m.Label, m.Unit, s.values(m.Name)), variants, func(c canvas, v *variant, y float64) {
			values := v.Values(m.Name)
			for _, value := range values {
				v.Look.mark(c.Canvas, c.at(value, y), 4, v.Look.faded())
			}
			mean, _ := s.mean(v, m.Name)
			c.box(v.Look.colour, c.at(mean, y).Sub(vg.Point{X: 1, Y: 7}), c.at(mean, y).Add(vg.Point{X: 1, Y: 7}))
			c.FillText(lettering(ink, draw.XRight), c.at(math.Inf(1), y).Add(vg.Point{X: -3, Y: 15}), span(values, m.Unit))
		})
	})
}

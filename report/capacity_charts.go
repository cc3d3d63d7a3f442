package report

import (
	"cmp"
	"html/template"
	"image/color"
	"maps"
	"slices"

	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"

	"github.com/contend-lab/contend/results"
)

// spot is a trial, or the mean of a setting's trials, on a chart against the rate.
type spot struct {
	plotter.XY
	kept bool
}

// trace is one variant on such a chart.
type trace struct {
	variant *variant
	spots   []spot
	line    plotter.XYs
}

func byRate(a, b results.Setting) int { return cmp.Compare(a.Rate, b.Rate) }

// Curves draws latency, every other bounded metric and CPU against the rate.
func (p *capacityPage) Curves() []template.HTML {
	names := []string{"traffic.p99_ms"}
	for _, v := range p.Sound {
		names = append(names, slices.Sorted(maps.Keys(v.SLO))...)
	}
	names = append(names, "db.cpu_mean")
	var charts []template.HTML
	for i, name := range names {
		if slices.Index(names, name) < i {
			continue
		}
		traces := each(p.Sound, func(v *variant) trace { return curveOf(v, name) })
		bounds := each(p.Sound, func(v *variant) float64 { return v.SLO[name] })
		if bounds = slices.Compact(bounds); len(bounds) != 1 {
			bounds = []float64{0}
		}
		if drawn := p.againstRate(describe(name), bounds[0], traces); drawn != "" {
			charts = append(charts, drawn)
		}
	}
	return charts
}

// curveOf has a spot for each trial of the variant as it stands, and a line through each rate's mean.
func curveOf(v *variant, metric string) trace {
	c, t := v.Capacity, trace{variant: v}
	for _, s := range slices.SortedFunc(slices.Values(c.Settings()), byRate) {
		mean, ok := c.Mean(s, metric)
		if !ok || s != c.Own.WithRate(s.Rate) {
			continue
		}
		t.line = append(t.line, plotter.XY{X: s.Rate, Y: mean})
		for _, probe := range c.At(s) {
			if value, ok := probe.Metrics[metric]; ok && probe.Standing != results.NotMeasured {
				t.spots = append(t.spots, spot{plotter.XY{X: s.Rate, Y: value}, probe.Standing == results.Kept})
			}
		}
	}
	return t
}

// Frontier draws how much job goes with how much traffic. It is empty without a job.
func (p *capacityPage) Frontier() template.HTML {
	return p.againstRate(results.Metric{Label: "job throughput", Unit: "keys/s"}, 0, each(p.Sound, frontierOf))
}

// frontierOf has a spot for each setting tried on the variant's own server, and
// a line through those inside the SLO that no other beats in both traffic and job.
func frontierOf(v *variant) trace {
	c, t := v.Capacity, trace{variant: v}
	for _, s := range c.Settings() {
		if speed, ok := c.Throughput(s); ok && s.CPUs == c.Own.CPUs && s.MemoryBytes == c.Own.MemoryBytes {
			t.spots = append(t.spots, spot{plotter.XY{X: s.Rate, Y: speed}, c.Tally(s).Clean()})
		}
	}
	slices.SortFunc(t.spots, func(a, b spot) int { return cmp.Or(cmp.Compare(b.X, a.X), cmp.Compare(b.Y, a.Y)) })
	for _, s := range t.spots {
		if s.kept && (len(t.line) == 0 || s.Y > t.line[len(t.line)-1].Y) {
			t.line = append(t.line, s.XY)
		}
	}
	return t
}

// againstRate is empty when there is nothing to draw. A bound of zero is not drawn.
func (p *capacityPage) againstRate(m results.Metric, bound float64, traces []trace) template.HTML {
	var rates, values []float64
	for _, t := range traces {
		for _, s := range t.spots {
			rates, values = append(rates, s.X), append(values, s.Y)
		}
	}
	if len(rates) == 0 {
		return ""
	}
	if bound > 0 && bound < 10*slices.Max(values) {
		values = append(values, bound)
	}
	x, y := logAxis("traffic", "requests/s", rates), logAxis(m.Label, m.Unit, values)
	if m.Unit == results.UnitCores {
		y = linearAxis(m.Label, m.Unit, values)
	}
	return chart(y.label+" against the rate of traffic", panel{x: x, y: y, height: 270, over: func(c canvas) {
		if bound > 0 && y.contains(bound) {
			c.limit("SLO", c.at(x.min, bound), c.at(x.max, bound))
		}
		if rate, ok := p.sharedRate(); ok && x.contains(rate) {
			c.curve(draw.LineStyle{Color: muted, Width: 1}, plotter.XYs{{X: rate, Y: y.min}, {X: rate, Y: y.max}})
		}
		for _, t := range traces {
			look := t.variant.Look
			c.curve(look.line(), t.line)
			for _, s := range t.spots {
				look.mark(c.Canvas, c.at(s.X, s.Y), 3.6, look.colour)
				if !s.kept {
					look.mark(c.Canvas, c.at(s.X, s.Y), 2.2, color.White)
				}
			}
		}
	}})
}

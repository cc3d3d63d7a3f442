package report

import (
	"cmp"
	"fmt"
	"html/template"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/contend-lab/contend/results"
)

// timeline is one trial of one variant, over time.
type timeline struct {
	Variant *variant
	Caption string
	Chart   template.HTML
}

// track is one panel of a timeline: a series in the variant's colour, and
// perhaps a second one, faded.
type track struct {
	label       string
	unit        results.Unit
	main, faded string
}

var tracks = []track{
	{"latency: p99, median faded", results.UnitMilliseconds, results.SeriesP99, results.SeriesP50},
	{"requests a second: committed, lost faded", results.UnitCount, results.SeriesCommitted, results.SeriesLost},
	{"DB load", "active sessions", results.SeriesLoad, ""},
	{"DB CPU", results.UnitCores, results.SeriesCPU, ""},
	{"disk each second: reads, writes faded", results.UnitBytes, results.SeriesDiskRead, results.SeriesDiskWrite},
	{"lock waits a second; × marks deadlocks", results.UnitCount, results.SeriesLockWaits, ""},
}

// cureTracks are drawn only for the variants that have them.
var cureTracks = []track{
	{"replica lag", results.UnitSeconds, results.SeriesReplicaLag, ""},
	{"keys that the controller allows a batch", results.UnitCount, results.SeriesBatchSize, ""},
}

// shades are neutral, so that colour stays the variants'. Later ones lie on top.
var shades = []shade{
	{results.PhaseMeasured, rgb(0xf3f1ec)}, {results.PhaseApply, rgb(0xeeebe3)},
	{results.PhaseWait, rgb(0xe4e9f0)}, {results.PhaseSync, rgb(0xbfb8a6)}, {results.PhaseFind, rgb(0xd5cfc0)}, {results.PhaseStage, rgb(0xc9cdd6)},
}

type shade struct {
	Phase  string
	colour color.NRGBA
}

// Colour is the shade in CSS.
func (s shade) Colour() string { return look{colour: s.colour}.Colour() }

// maxPoints is about one for each point of a panel's width.
const maxPoints = 240

// shownTrial is a trial with its times counted from the start of its measured window.
type shownTrial struct {
	results.Trial
	variant *variant
	// zero is when the measured window starts, and from is when the warm-up ends.
	zero, from float64
}

// shownTrials picks each ranked variant's middle trial by p99: neither its best nor its worst.
func (s *study) shownTrials() []shownTrial {
	var shown []shownTrial
	for _, v := range s.Ranked {
		if t, ok := v.middleTrial(func(t results.Trial) bool { return len(t.Series) > 0 }); ok {
			shown = append(shown, shownTrial{t, v, phaseOf(t, results.PhaseMeasured).Start, phaseOf(t, results.PhaseWarmup).End})
		}
	}
	return shown
}

// points thins a series to the lowest and the highest of each few, so that
// neither a spike nor a stall is lost.
func (t shownTrial) points(series string) plotter.XYs {
	all := filter(t.Series[series], func(p results.Point) bool { return p[0] >= t.from })
	byValue := func(a, b results.Point) int { return cmp.Compare(a[1], b[1]) }
	if series == results.SeriesBatchSize {
		all = steps(all, phaseOf(t.Trial, results.PhaseMeasured).End)
	}
	var points plotter.XYs
	for few := range slices.Chunk(all, 2*len(all)/maxPoints+1) {
		low, high := slices.MinFunc(few, byValue), slices.MaxFunc(few, byValue)
		for _, p := range few {
			if p == low || p == high {
				points = append(points, plotter.XY{X: p[0] - t.zero, Y: p[1]})
			}
		}
	}
	return points
}

// steps makes each value hold until the next one, or the end.
func steps(changes []results.Point, end float64) []results.Point {
	var points []results.Point
	for i, p := range changes {
		until := max(end, p[0])
		if i+1 < len(changes) {
			until = changes[i+1][0]
		}
		points = append(points, p, results.Point{until, p[1]})
	}
	return points
}

// Shades lists the job phases that the timelines show.
func (s *study) Shades() []shade {
	shown := s.shownTrials()
	var used []shade
	for _, phase := range []string{results.PhaseWait, results.PhaseSync, results.PhaseFind, results.PhaseStage, results.PhaseApply} {
		if slices.ContainsFunc(shown, func(t shownTrial) bool {
			return slices.ContainsFunc(t.Phases, func(p results.Phase) bool { return p.Name == phase })
		}) {
			used = append(used, filter(shades, func(s shade) bool { return s.Phase == phase })...)
		}
	}
	return used
}

// Timelines draws every variant on the same axes.
func (s *study) Timelines() []timeline {
	shown := s.shownTrials()
	var times []float64
	var drawn []track
	var axes []axis
	for _, tr := range slices.Concat(tracks, cureTracks) {
		var values []float64
		for _, t := range shown {
			for _, p := range append(t.points(tr.main), t.points(tr.faded)...) {
				times, values = append(times, p.X), append(values, p.Y)
			}
		}
		if len(values) == 0 {
			continue
		}
		y := linearAxis(tr.label, tr.unit, values)
		if tr.unit == results.UnitMilliseconds {
			y = logAxis(tr.label, tr.unit, values)
		}
		drawn, axes = append(drawn, tr), append(axes, y)
	}
	if len(drawn) == 0 {
		return nil
	}
	x := s.timeAxis(times)
	return each(shown, func(t shownTrial) timeline {
		var panels []panel
		for i, tr := range drawn {
			if i == 0 || !slices.Contains(cureTracks, tr) || len(t.Series[tr.main]) > 0 {
				panels = append(panels, panel{x: x, y: axes[i], height: 108, under: t.shadePhases, over: t.drawTrack(tr, axes[i])})
				panels[len(panels)-1].x.label = ""
			}
		}
		panels[0].height += 30
		last := &panels[len(panels)-1]
		last.x, last.height = x, last.height+16
		caption := fmt.Sprintf("round %d", t.Round)
		if seconds, ok := t.Metrics["job.seconds"]; ok {
			caption += ", job " + results.UnitSeconds.Format(seconds)
		}
		return timeline{t.variant, caption, chart("Timelines of "+t.variant.Name, panels...)}
	})
}

// timeAxis ends with the data, as round ends would waste the width.
func (s *study) timeAxis(times []float64) axis {
	label := "time in the measured window"
	if s.has("job.seconds") {
		label = "time from the job's trigger"
	}
	x := linearAxis(label, results.UnitSeconds, times)
	if low, high := slices.Min(times), slices.Max(times); high-low > tiniest {
		x.min, x.max = low, high
	}
	return x
}

func (t shownTrial) shadePhases(c canvas) {
	for _, shade := range shades {
		for _, phase := range t.Phases {
			if phase.Name == shade.Phase {
				from, to := c.at(phase.Start-t.zero, math.Inf(-1)), c.at(phase.End-t.zero, math.Inf(1))
				to.X = max(to.X, from.X+0.7)
				c.box(shade.colour, from, to)
			}
		}
	}
}

func (t shownTrial) drawTrack(tr track, y axis) layer {
	look := t.variant.Look
	return func(c canvas) {
		c.curve(draw.LineStyle{Color: look.faded(), Width: 1.2}, t.points(tr.faded))
		c.curve(draw.LineStyle{Color: look.colour, Width: 1.3}, t.points(tr.main))
		if bound, ok := t.variant.SLO[tr.main]; ok && y.contains(bound) {
			c.limit("SLO", c.at(math.Inf(-1), bound), c.at(math.Inf(1), bound))
		}
		if tr.main != results.SeriesLockWaits {
			return
		}
		for _, p := range t.points(results.SeriesDeadlocks) {
			if p.Y > 0 {
				c.DrawGlyphNoClip(draw.GlyphStyle{Color: ink, Radius: 3.5, Shape: draw.CrossGlyph{}}, c.at(p.X, y.max).Sub(vg.Point{Y: 5}))
			}
		}
	}
}

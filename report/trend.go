package report

import (
	"cmp"
	"fmt"
	"html/template"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"

	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/results/compare"
)

// history is one or more runs, the oldest first.
type history []*study

// newHistory orders runs by their start, or leaves them as given when one has
// none. A variant keeps the look that it has in the latest run.
func newHistory(rs []*results.Result) history {
	h := history(each(rs, newStudy))
	if !slices.ContainsFunc(h, func(s *study) bool { return s.Started.IsZero() }) {
		slices.SortStableFunc(h, func(a, b *study) int { return a.Started.Compare(b.Started) })
	}
	looks := map[string]look{}
	for _, s := range slices.Backward(h) {
		for _, stored := range s.Result.Variants {
			if _, ok := looks[stored.Name]; !ok {
				looks[stored.Name] = lookOf(len(looks))
			}
		}
		for _, v := range s.Variants {
			v.Look = looks[v.Name]
		}
	}
	return h
}

func (h history) latest() *study { return h[len(h)-1] }

// Variants has one variant of each name that any run ranked.
func (h history) Variants() []*variant {
	var all []*variant
	for _, s := range slices.Backward(h) {
		for _, v := range s.Ranked {
			if named(all, v.Name) == nil {
				all = append(all, v)
			}
		}
	}
	return all
}

func named(variants []*variant, name string) *variant {
	if i := slices.IndexFunc(variants, func(v *variant) bool { return v.Name == name }); i >= 0 {
		return variants[i]
	}
	return nil
}

// metrics are the ones that the gate watches.
func (h history) metrics() []results.Metric {
	names := append(each(compare.DefaultRules(0), func(r compare.Rule) string { return r.Metric }), "db.deadlocks")
	if slices.ContainsFunc(h, (*study).losesRequests) {
		names = slices.Insert(names, 1, lostRequests)
	}
	return each(filter(names, func(name string) bool {
		return slices.ContainsFunc(h, func(s *study) bool { return s.has(name) })
	}), describe)
}

// Charts draws each metric from run to run, with the range of each run's trials.
func (h history) Charts() []template.HTML {
	x := axis{label: "Run, oldest first", min: 0.7, max: float64(len(h)) + 0.3}
	for run := len(h); run > 0; run -= len(h)/10 + 1 {
		x.ticks = append(x.ticks, plot.Tick{Value: float64(run), Label: strconv.Itoa(run)})
	}
	return each(h.metrics(), func(m results.Metric) template.HTML {
		y := logAxis(m.Label, m.Unit, slices.Concat(each(h, func(s *study) []float64 { return s.values(m.Name) })...))
		return chart(y.label+" by run", panel{x: x, y: y, height: 220, over: func(c canvas) {
			for _, v := range h.Variants() {
				var means plotter.XYs
				for i, s := range h {
					then := named(s.Ranked, v.Name)
					if then == nil || len(then.Values(m.Name)) == 0 {
						continue
					}
					run, values := float64(i+1), then.Values(m.Name)
					mean, _ := s.mean(then, m.Name)
					c.curve(draw.LineStyle{Color: v.Look.faded(), Width: 3}, plotter.XYs{{X: run, Y: slices.Min(values)}, {X: run, Y: slices.Max(values)}})
					v.Look.mark(c.Canvas, c.at(run, mean), 3.5, v.Look.colour)
					means = append(means, plotter.XY{X: run, Y: mean})
				}
				c.curve(v.Look.line(), means)
			}
		}})
	})
}

// Table has a row for each variant of each run.
func (h history) Table() table {
	metrics := h.metrics()
	t := table{Head: append(heads("Run", "Variant", "SLO"), each(metrics, metricHead)...)}
	for i, s := range h {
		for _, v := range s.Variants {
			run := cell{Text: strconv.Itoa(i + 1), Note: cmp.Or(s.date(), s.Scenario)}
			t.Rows = append(t.Rows, append([]cell{run, v.cell(), v.standingCell()},
				each(metrics, func(m results.Metric) cell { return plain(s.figure(v, m).Text) })...))
		}
	}
	return t
}

// Changes lists the circumstances that changed between runs, which may explain a trend.
func (h history) Changes() []string {
	var changes []string
	for i := 1; i < len(h); i++ {
		differences := compare.RunDifferences(h[i-1].Result, h[i].Result)
		for _, v := range h[i].Ranked {
			if before := named(h[i-1].Ranked, v.Name); before != nil {
				own := compare.Pair{Base: &before.Variant, Candidate: &v.Variant}.Differences()
				differences = append(differences, filter(own, func(d compare.Difference) bool { return !slices.Contains(differences, d) })...)
			}
		}
		for _, difference := range firstDifferences(differences) {
			changes = append(changes, fmt.Sprintf("Run %d, %s", i+1, difference))
		}
	}
	return changes
}

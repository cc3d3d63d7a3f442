package main

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/contend-lab/contend/results"
)

// figure is a line of the sheet.
type figure struct {
	name, unit string
	// must and goal bound the ratio or, with no peer, the value. Which way is
	// better follows from their order. Zero means that the figure has no target.
	must, goal float64
	// speedup means that the ratio is the peer's value over contend's.
	speedup bool

	// ours and theirs are paired by turn.
	ours, theirs []float64
}

// sheet collects the figures.
type sheet struct {
	figures []*figure
}

func (s *sheet) add(f figure) *figure {
	s.figures = append(s.figures, &f)
	return &f
}

func (f *figure) record(ours float64) { f.ours = append(f.ours, ours) }

func (f *figure) compare(ours, theirs float64) {
	f.record(ours)
	f.theirs = append(f.theirs, theirs)
}

func (f *figure) ratios() []float64 {
	var ratios []float64
	for i, theirs := range f.theirs {
		if f.speedup {
			ratios = append(ratios, theirs/f.ours[i])
		} else {
			ratios = append(ratios, f.ours[i]/theirs)
		}
	}
	return ratios
}

// verdict judges the median.
func (f *figure) verdict() string {
	values, unit := f.ours, " "+f.unit
	if len(f.theirs) > 0 {
		values, unit = f.ratios(), "×"
	}
	reaches := func(bound float64) bool { return (median(values)-bound)*(f.goal-f.must) >= 0 }
	targets := fmt.Sprintf("(must %v%s, goal %v%[2]s)", f.must, unit, f.goal)
	switch {
	case f.must == 0:
		return ""
	case reaches(f.goal):
		return "goal " + targets
	case reaches(f.must):
		return "enough " + targets
	}
	return "MISSED " + targets
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

// spread gives the median and the range.
func spread(values []float64, unit string) string {
	if len(values) == 0 {
		return ""
	}
	text := results.Number(median(values)) + unit
	if len(values) == 1 {
		return text
	}
	return fmt.Sprintf("%s (%s to %s)", text, results.Number(slices.Min(values)), results.Number(slices.Max(values)))
}

func (s *sheet) print(out io.Writer) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "median (range)\tturns\tcontend\tpeer\tratio\tverdict")
	for _, f := range s.figures {
		if len(f.ours) > 0 {
			fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\t%s\n", f.name, len(f.ours),
				spread(f.ours, " "+f.unit), spread(f.theirs, " "+f.unit), spread(f.ratios(), "×"), f.verdict())
		}
	}
	_ = table.Flush() // There is nowhere else to say so.
}

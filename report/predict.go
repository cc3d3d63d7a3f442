package report

import (
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/contend-lab/contend/results"
)

// predictedDoubt opens the doubts of a prediction, whose other words are those of a measurement.
const predictedDoubt = "These figures are simulated, not measured, and nothing was audited. Each trial is a seed of the model, " +
	"so the intervals of changes show only its chance; a real run is expected inside the error bands."

// marked says of a headline that it is predicted, if it is.
func (s *study) marked(headline string) string {
	if s.Predicted == nil {
		return headline
	}
	return "Predicted, not measured: " + headline
}

// origin is the first fact of a prediction, and empty for a measurement.
func (s *study) origin() string {
	switch {
	case s.Predicted == nil:
		return ""
	case s.Predicted.Calibrated.IsZero():
		return "PREDICTED"
	}
	return "PREDICTED from a calibration of " + s.Predicted.Calibrated.UTC().Format(dateLayout)
}

// Bands gives the range in which each predicted figure is expected. It has no rows for a measurement.
func (s *study) Bands() table {
	if s.Predicted == nil || len(s.Predicted.Bands) == 0 {
		return table{}
	}
	var metrics []string
	t := table{Head: heads("Error band")}
	for _, band := range s.Predicted.Bands {
		if !slices.Contains(metrics, band.Metric) {
			metrics, t.Head = append(metrics, band.Metric), append(t.Head, metricHead(describe(band.Metric)))
		}
	}
	sharded := slices.ContainsFunc(s.Ranked, func(v *variant) bool { return resharding(v) != absent })
	if sharded {
		t.Head = append(t.Head, plain("One more shard moves"))
	}
	for _, v := range s.Ranked {
		row := append([]cell{v.cell()}, each(metrics, func(metric string) cell {
			i := slices.IndexFunc(s.Predicted.Bands, func(b results.Band) bool { return b.Variant == v.Name && b.Metric == metric })
			if i < 0 {
				return plain(absent)
			}
			return plain(bandInWords(s.Predicted.Bands[i]))
		})...)
		if sharded {
			row = append(row, plain(resharding(v)))
		}
		t.Rows = append(t.Rows, row)
	}
	return t
}

// resharding is the data that must be copied when a variant gains a shard. It is the same for every seed.
func resharding(v *variant) string {
	for _, trial := range v.Trials {
		if bytes, ok := trial.Metrics["shards.moved_bytes"]; ok {
			return fmt.Sprintf("%s, %s of the data", results.UnitBytes.Format(bytes), results.UnitPercent.Format(trial.Metrics["shards.moved_percent"]))
		}
	}
	return absent
}

func bandInWords(b results.Band) string {
	if unit := describe(b.Metric).Unit; unit != results.UnitCount {
		return results.Number(b.Low) + " to " + unit.Format(b.High)
	}
	return results.Number(math.Floor(b.Low)) + " to " + results.Number(math.Ceil(b.High))
}

func (s *study) writeBands(out document) {
	if bands := s.Bands(); len(bands.Rows) > 0 {
		out.table(bands, cell.inFull)
	}
}

// Validation writes predicted against measured, beside linear scaling and the
// noise between real trials.
func Validation(w io.Writer, v *results.Validation) error {
	var out terminal
	out.title(v.Scenario + ": predicted against measured, at settings that calibration did not see")
	summary := table{Head: []cell{plain("Metric"), number("Points"), number("Model: median miss"), number("Model: worst miss"),
		number("Linear: median miss"), number("Noise between trials"), number("Inside the band"), number("Pairs ranked right")}}
	for _, a := range v.Accuracies() {
		m := describe(a.Metric)
		t := table{Head: []cell{plain(heading(m.Label) + " at"), plain("Variant"), number("Measured"), number("Predicted"), number("Miss"), number("Linear miss"), number("Noise")}}
		for _, p := range filter(v.Points, func(p results.ValidationPoint) bool { return p.Metric == a.Metric }) {
			truth := p.Truth()
			t.Rows = append(t.Rows, heads(p.Setting, p.Variant, m.Unit.Format(truth), m.Unit.Format(p.Value),
				miss(m, results.Miss(m.Name, p.Value, truth)), miss(m, results.Miss(m.Name, p.Linear, truth)), miss(m, p.Noise())))
		}
		out.table(t, cell.inFull)
		summary.Rows = append(summary.Rows, heads(heading(m.Label), fmt.Sprint(a.Points), miss(m, a.Model), miss(m, a.Worst), miss(m, a.Linear), miss(m, a.Noise),
			fmt.Sprintf("%d of %d", a.InBand, a.Points), fmt.Sprintf("%d of %d", a.Ranked, a.Pairs)))
	}
	out.table(summary, cell.inFull)
	out.paragraph("Linear scales the calibration's own trials in proportion to rate and size. Noise is how far one real trial " +
		"misses the others. A pair of variants counts only where their real trials do not overlap.")
	warnings := v.Warnings
	if v.Stopped != "" {
		warnings = append([]string{"The validation stopped early: " + v.Stopped}, warnings...)
	}
	out.bullets(doubtsTitle, warnings)
	return out.flush(w)
}

func miss(m results.Metric, size float64) string {
	switch {
	case math.IsNaN(size):
		return absent
	case m.Unit == results.UnitCount:
		return fmt.Sprintf("×%.2f", size)
	}
	return fmt.Sprintf("%.0f%%", 100*size)
}

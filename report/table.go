package report

import (
	"strconv"
	"strings"

	"github.com/contend-lab/contend/results"
)

// table is the one model behind HTML, Markdown and terminal tables.
type table struct {
	// Groups, if any, span the columns of Head.
	Groups []group
	Head   []cell
	Rows   [][]cell
}

type group struct {
	Title string
	Span  int
}

// cell is a figure or a phrase. A head cell's Number aligns its column.
type cell struct {
	Text string
	// Change and Note stand under the text: a change and its interval, or a remark.
	Change, Note string
	Tone         tone
	// Look puts a variant's mark before the text.
	Look         *look
	Number, Code bool
}

// absent stands for a figure that was not measured.
const absent = "–"

func plain(text string) cell       { return cell{Text: text} }
func number(text string) cell      { return cell{Text: text, Number: true} }
func heads(texts ...string) []cell { return each(texts, plain) }

func metricHead(m results.Metric) cell { return number(heading(m.Label)) }

func (v *variant) cell() cell { return cell{Text: v.Name, Look: &v.Look} }

// valueCell is one stored value.
func valueCell(metrics results.Metrics, m results.Metric) cell {
	value, ok := metrics[m.Name]
	if !ok {
		return plain(absent)
	}
	return plain(m.Unit.Format(value))
}

// figure is a variant's mean, with its change against the baseline.
func (s *study) figure(v *variant, m results.Metric) cell {
	mean, ok := s.mean(v, m.Name)
	if !ok {
		return plain(absent)
	}
	c := plain(m.Unit.Format(mean))
	if s.Baseline != nil && v != s.Baseline {
		if e, ok := s.effect(s.Baseline, v, m); ok {
			c.Change, c.Note, c.Tone = e.size, e.interval, e.tone
		}
	}
	return c
}

// figures has a row for each ranked variant and a column for each metric.
func (s *study) figures(metrics []results.Metric) table {
	if len(metrics) == 0 {
		return table{}
	}
	t := table{Head: append(heads("Variant"), each(metrics, metricHead)...)}
	for _, v := range s.Ranked {
		t.Rows = append(t.Rows, append([]cell{v.cell()}, each(metrics, func(m results.Metric) cell { return s.figure(v, m) })...))
	}
	return t
}

// Scoreboard sets every variant's key figures side by side.
func (s *study) Scoreboard() table {
	// Lock wait time has its own section, and the first screen has only so many columns.
	metrics := filter(s.keyMetrics(), func(m results.Metric) bool { return m.Name != "db.lock_wait_seconds" })
	metrics = append(metrics, s.known(movedCPU)...)
	t := table{Groups: []group{{"", 2}}, Head: append(heads("Variant", "SLO"), each(metrics, metricHead)...)}
	for _, m := range metrics {
		if last := &t.Groups[len(t.Groups)-1]; last.Title == s.groupOf(m) {
			last.Span++
		} else {
			t.Groups = append(t.Groups, group{s.groupOf(m), 1})
		}
	}
	for _, v := range s.Variants {
		name := v.cell()
		name.Note = s.role(v)
		t.Rows = append(t.Rows, append([]cell{name, v.standingCell()}, each(metrics, func(m results.Metric) cell { return s.figure(v, m) })...))
	}
	return t
}

func (s *study) groupOf(m results.Metric) string {
	switch {
	case m.Name == movedCPU:
		return "Elsewhere"
	case strings.HasPrefix(m.Name, "harm."):
		return "Total harm"
	case strings.HasPrefix(m.Name, "analytics."):
		return "Analytics"
	case m.Name == "job.seconds" || !s.has("job.seconds"):
		return ""
	}
	return "During the job"
}

func (s *study) role(v *variant) string {
	var parts []string
	if v.Name == s.Result.Variants[0].Name && len(s.Variants) > 1 {
		parts = append(parts, "baseline")
	}
	if v.Rank > 0 && len(s.Ranked) > spelledOut && len(s.RankedBy()) > 0 {
		parts = append(parts, "rank "+strconv.Itoa(v.Rank))
	}
	return strings.Join(parts, ", ")
}

func (v *variant) standingCell() cell {
	switch {
	case v.AuditFailed():
		return cell{Text: "audit failed", Tone: worse}
	case v.Rank == 0:
		return cell{Text: "no valid trial", Tone: unclear}
	case len(v.Checks) == 0:
		return plain("none set")
	}
	return standingCell(v.standing())
}

func standingCell(standing results.Standing) cell {
	return cell{Text: standing.String(), Tone: [...]tone{results.Kept: better, results.NotMeasured: unclear, results.Missed: worse}[standing]}
}

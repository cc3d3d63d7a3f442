package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/contend-lab/contend/results"
)

// capacityPage presents a search. It stands in place of a run's verdict.
type capacityPage struct {
	*study
	// Searched is every variant with a search, and Sound those of them whose audits did not fail.
	Searched, Sound []*variant
}

// Capacity is nil unless the result is that of a search.
func (s *study) Capacity() *capacityPage {
	p := &capacityPage{study: s}
	for _, stored := range s.Result.Variants {
		if stored.Capacity != nil {
			p.Searched = append(p.Searched, named(s.Variants, stored.Name))
		}
	}
	if len(p.Searched) == 0 {
		return nil
	}
	p.Sound = filter(p.Searched, func(v *variant) bool { return !v.AuditFailed() })
	return p
}

func perSecond(rate float64) string { return results.UnitPerSecond.Format(rate) }

// basis is how the figures were come by.
func (p *capacityPage) basis() string {
	if p.Predicted != nil {
		return "predicted"
	}
	return "measured"
}

// effort is the search's size, for the facts of the run.
func (p *capacityPage) effort() string {
	trials := 0
	for _, v := range p.Searched {
		trials += len(v.Capacity.Probes)
	}
	return count(trials, p.basis()+" trial")
}

// sharedRate is the scenario's rate, unless variants differ in it.
func (p *capacityPage) sharedRate() (float64, bool) {
	rate := p.Searched[0].Capacity.Own.Rate
	return rate, !slices.ContainsFunc(p.Searched, func(v *variant) bool { return v.Capacity.Own.Rate != rate })
}

// OwnRate names the rate that the scenario expects.
func (p *capacityPage) OwnRate() string {
	if rate, ok := p.sharedRate(); ok {
		return perSecond(rate)
	}
	return "each variant's own rate"
}

// Verdict sums the search up.
func (p *capacityPage) Verdict() verdict {
	var parts []string
	for _, decision := range []results.Decision{results.Go, results.Marginal, results.NoGo, results.Undecided} {
		switch who := filter(p.Searched, func(v *variant) bool { return v.Decision() == decision }); {
		case len(who) > spelledOut:
			parts = append(parts, fmt.Sprintf("%s for %d variants", decision, len(who)))
		case len(who) > 0:
			parts = append(parts, string(decision)+" for "+list(who, nameOf))
		}
	}
	return verdict{
		Headline: p.marked("At " + p.OwnRate() + ", " + strings.Join(parts, "; ") + "."),
		Findings: each(p.Searched, func(v *variant) statement { return statement{Lead: v.Name + ".", Text: limitInWords(v), Variant: v} }),
		Doubts:   p.doubts(),
	}
}

func limitInWords(v *variant) string {
	c, limit := v.Capacity, v.Capacity.Limit
	if v.AuditFailed() {
		at := c.Own
		if i := slices.IndexFunc(c.Probes, func(p results.Probe) bool { return p.Audit == results.AuditFail }); i >= 0 {
			at = c.Probes[i].Setting
		}
		return fmt.Sprintf("%s, at %s. It has no capacity until that is mended.", heading(v.CheckAudits().Reason),
			sentences(perSecond(at.Rate), strings.Join(at.Overrides(c.Own), " ")))
	}
	var interval string
	switch {
	case limit.Holds > 0 && limit.Breaks > 0:
		interval = fmt.Sprintf("Keeps the SLO at %s and misses it at %s.", perSecond(limit.Holds), perSecond(limit.Breaks))
		if between := c.Between(limit.Holds, limit.Breaks); between[results.Kept] > c.Tally(c.Own.WithRate(limit.Holds))[results.Kept] {
			interval += " Between the two, trials went both ways."
		}
	case limit.Holds > 0:
		interval = fmt.Sprintf("Keeps the SLO at %s. No higher rate that could be tried missed it every time, so the limit lies beyond.", perSecond(limit.Holds))
	case c.Between(0, math.Inf(1))[results.Missed] > 0:
		lowest := slices.Min(each(filter(c.Probes, func(p results.Probe) bool { return p.Standing == results.Missed }),
			func(p results.Probe) float64 { return p.Setting.Rate }))
		interval = fmt.Sprintf("Misses the SLO even at %s, the lowest rate with a valid trial.", perSecond(lowest))
	default:
		return "No trial judged the SLO, so its capacity is not known."
	}
	switch cause := limit.Cause; cause.Resource {
	case "":
		return interval
	case results.ResourceUnclear:
		return interval + " What ran out is unclear: " + cause.Evidence + "."
	default:
		return interval + " What ran out: " + string(cause.Resource) + "; " + cause.Evidence + "."
	}
}

// thinHeadroom is about the width of an interval on a quiet machine.
const thinHeadroom = 1.15

func (p *capacityPage) doubts() []string {
	var doubts []string
	if p.Predicted != nil {
		doubts = append(doubts, "These figures are simulated, and nothing was audited. The intervals show the chance between seeds, not the model's error.")
	}
	if p.Stopped != "" {
		doubts = append(doubts, heading(p.StoppedCheck().Reason)+".")
	}
	var warnings []string
	for _, v := range p.Sound {
		c := v.Capacity
		for _, reason := range c.Unfinished() {
			doubts = append(doubts, v.Name+": "+reason+".")
		}
		if limit := c.Limit; v.Decision() == results.Go && limit.Breaks > 0 && limit.Holds < thinHeadroom*c.Own.Rate {
			doubts = append(doubts, v.Name+": a go with so little headroom may not survive a slower day.")
		}
		if below := c.Between(0, c.Limit.Holds); below[results.Missed] > 0 {
			doubts = append(doubts, fmt.Sprintf("%s: missed the SLO %s at or below its capacity, so something besides the rate disturbs it.",
				v.Name, results.InTrials(below[results.Missed], below.Valid())))
		}
		if invalid := filter(c.Probes, func(p results.Probe) bool { return p.Standing == results.NotMeasured }); len(invalid) > 0 && c.Limit.Obstacle == "" {
			doubts = append(doubts, fmt.Sprintf("%s: %d of %d trials say nothing of the server and are left out: %s.", v.Name, len(invalid), len(c.Probes), invalid[0].Reason))
		}
		// Only the trials on which an answer rests bear on it.
		for _, setting := range answers(c) {
			if probes := c.At(setting); len(probes) > 0 {
				warnings = append(warnings, each(probes[0].Warnings, func(w string) string { return v.Name + ": " + w })...)
			}
		}
	}
	if len(p.Sound) > 0 && p.Sound[0].Capacity.Confirm == 1 {
		doubts = append(doubts, "No trial was repeated, so the intervals take no account of noise.")
	}
	for _, doubt := range slices.Concat(p.Warnings, warnings, each(p.Environment.Unenforced, func(rule string) string { return "Not enforced here: " + rule })) {
		if !slices.Contains(doubts, doubt) {
			doubts = append(doubts, doubt)
		}
	}
	return doubts
}

// answers are the settings that a search names as its findings.
func answers(c *results.Capacity) []results.Setting {
	settings := []results.Setting{c.Own.WithRate(cmp.Or(c.Limit.Holds, c.Limit.Breaks))}
	if c.Tuning != nil && c.Tuning.Best != nil {
		settings = append(settings, *c.Tuning.Best)
	}
	if c.Hardware != nil && c.Hardware.Smallest != nil {
		settings = append(settings, *c.Hardware.Smallest)
	}
	return settings
}

// Limits sets every variant's decision, interval and headroom side by side.
func (p *capacityPage) Limits() table {
	head := []cell{plain("Variant"), plain("At " + p.OwnRate()), number("Capacity"), number("Misses from"), number("Headroom"), plain("Ran out")}
	return table{Groups: []group{{"", len(head)}}, Head: head, Rows: each(p.Searched, func(v *variant) []cell {
		c, decision := v.Capacity, v.Decision()
		status := cell{Text: string(decision), Tone: cmp.Or(map[results.Decision]tone{results.Go: better, results.NoGo: worse}[decision], unclear)}
		if v.AuditFailed() {
			status.Note = "audit failed"
			return append([]cell{v.cell(), status}, heads(absent, absent, absent, absent)...)
		}
		edge := func(rate float64, standing results.Standing) cell {
			if rate <= 0 {
				return plain(absent)
			}
			tally := c.Tally(c.Own.WithRate(rate))
			return cell{Text: perSecond(rate), Note: standing.String() + " " + results.InTrials(tally[standing], tally.Valid())}
		}
		holds, headroom := edge(c.Limit.Holds, results.Kept), plain(absent)
		if c.Limit.Holds > 0 && c.Own.Rate > 0 {
			times := func(rate float64) string { return results.Number(rate/c.Own.Rate) + "×" }
			headroom = cell{Text: times(c.Limit.Holds), Note: "under " + times(c.Limit.Breaks)}
			if c.Limit.Breaks == 0 {
				holds.Text, headroom = "≥ "+holds.Text, plain("≥ "+headroom.Text)
			}
		}
		return []cell{v.cell(), status, holds, edge(c.Limit.Breaks, results.Missed), headroom, plain(cmp.Or(string(c.Limit.Cause.Resource), absent))}
	})}
}

// Key explains the table of limits.
func (p *capacityPage) Key() string {
	key := "Capacity is the highest rate at which every trial kept the whole SLO. Headroom is capacity over the scenario's rate."
	if slices.ContainsFunc(p.Searched, func(v *variant) bool { return v.Capacity.Profile }) {
		key += " The rate's profile is scaled as a whole, and each rate is its peak."
	}
	return key
}

// Probes lists every trial of the search, in order.
func (p *capacityPage) Probes() table {
	metrics := each([]string{"traffic.p99_ms", "job.seconds", "db.cpu_mean"}, describe)
	t := table{Head: slices.Concat([]cell{plain("Variant"), number("Trial"), number("Rate"), plain("Changed"), plain("SLO")}, each(metrics, metricHead))}
	for _, v := range p.Searched {
		for _, probe := range v.Capacity.Probes {
			standing := standingCell(probe.Standing)
			standing.Note = probe.Reason
			t.Rows = append(t.Rows, append([]cell{
				v.cell(), plain(strconv.Itoa(probe.Order)), plain(perSecond(probe.Setting.Rate)),
				{Text: strings.Join(probe.Setting.Overrides(v.Capacity.Own), " "), Code: true}, standing,
			}, each(metrics, func(m results.Metric) cell { return valueCell(probe.Metrics, m) })...))
		}
	}
	return t
}

// write puts the page into plain text or Markdown.
func (p *capacityPage) write(out document, text func(cell) string) {
	v := p.Verdict()
	out.title(p.Scenario + ": " + v.Headline)
	out.paragraph(strings.Join(p.Facts(), ", "))
	out.table(p.Limits(), text)
	out.paragraph(p.Key())
	for _, finding := range v.Findings {
		out.paragraph(finding.Lead + " " + finding.Text)
	}
	for _, a := range p.Advice() {
		out.title(a.Title)
		out.table(a.Table, cell.inFull)
		for _, paragraph := range a.Text {
			out.paragraph(paragraph)
		}
		out.bullets("Assumptions", a.Assumptions)
	}
	out.bullets(doubtsTitle, v.Doubts)
}

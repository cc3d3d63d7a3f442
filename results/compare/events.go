package compare

import (
	"fmt"
	"math"
	"slices"

	"github.com/contend-lab/contend/results"
)

// events judges the things that should not happen at all. They are rare and
// come in bursts, so the gate asks for evidence of more, not for proof of as few.
func (j judge) events() []Finding {
	known := map[string]bool{}
	for _, t := range j.Base.Trials {
		for _, e := range t.Errors {
			known[errorKind(e)] = true
		}
	}
	example := ""
	newErrors := func(t results.Trial) (count float64, ok bool) {
		for _, e := range t.Errors {
			if !known[errorKind(e)] {
				count, example = count+float64(e.Count), fmt.Sprintf(", such as %q at %s", e.Message, e.Step)
			}
		}
		return count, true
	}
	findings := slices.Concat(
		j.event("deadlocks", func(t results.Trial) (float64, bool) { return t.Metrics.Sum("db.deadlocks") }),
		j.event("lost requests", func(t results.Trial) (float64, bool) { return t.Metrics.Lost("traffic") }),
	)
	for _, f := range j.event("errors of a new kind", newErrors) {
		if example != "" {
			f.Reason += example
			findings = append(findings, f)
		}
	}
	return findings
}

// errorKind leaves the step out, since a changed scenario renumbers its steps.
func errorKind(e results.ErrorCount) string {
	if e.Code != 0 {
		return fmt.Sprint(e.Code)
	}
	return e.Message
}

// event returns one finding, or none when the candidate and the base both lack the count.
func (j judge) event(name string, count measure) []Finding {
	s := collect(j.Base, j.Candidate, false, count)
	inBase, inCandidate := occurrences(s.Base), occurrences(s.Candidate)
	if len(s.Candidate) == 0 && len(s.Base) > 0 || len(s.Base) == 0 && inCandidate > 0 {
		return []Finding{j.finding(name, results.Inconclusive, name+" were counted on one side only")}
	}
	if s.Trials() == 0 {
		return nil
	}
	f := j.finding(name, results.Pass, "no sign of more "+name)
	f.Figures = &Figures{Base: Mean(s.Base, false), Candidate: Mean(s.Candidate, false), Trials: s.Trials()}
	if inCandidate == 0 {
		f.Reason = "no " + name
		return []Finding{f}
	}
	seen := fmt.Sprintf("%s in %d of %d trials, against %d of %d in the base", name, inCandidate, len(s.Candidate), inBase, len(s.Base))
	if inBase == 0 {
		if chanceOfNoneInBase(inCandidate, len(s.Candidate), len(s.Base)) <= j.eventAlpha+rounding {
			f.Outcome, f.Reason = results.Fail, seen
			return []Finding{f}
		}
		f.Outcome = results.Inconclusive
		return []Finding{f.needs(j.trialsToConfirm(inCandidate, len(s.Candidate)), seen+", which may be chance")}
	}
	if s.Trials() < 2 {
		return []Finding{f} // the gated metrics already ask for more trials
	}
	more := s.transform(func(n float64) float64 { return math.Log1p(max(n, 0)) }).shift()
	limit := math.Log1p(DefaultMargin)
	rose := fmt.Sprintf("%s rose from %s to %s a trial", name, results.Number(f.Figures.Base), results.Number(f.Figures.Candidate))
	switch {
	case more.mean-more.reach(min(j.strict, j.eventAlpha/3)) > limit:
		f.Outcome, f.Reason = results.Fail, rose
	case more.mean-more.reach(alpha) > limit:
		f.Outcome = results.Inconclusive
		f = f.needs(j.trialsToSettle(more, limit, s.Trials()), rose+", which may be chance")
	}
	return []Finding{f}
}

func occurrences(counts []float64) int {
	n := 0
	for _, count := range counts {
		if count > 0 {
			n++
		}
	}
	return n
}

// chanceOfNoneInBase is Fisher's exact test: the chance that all the affected
// trials fall to the candidate when both sides are alike.
func chanceOfNoneInBase(affected, candidate, base int) float64 {
	chance := 1.0
	for i := range affected {
		chance *= float64(candidate-i) / float64(candidate+base-i)
	}
	return chance
}

// trialsToConfirm is the number of trials at which events as frequent as these
// would fail the gate, or 0 if that is more than maxTrials.
func (j judge) trialsToConfirm(affected, have int) int {
	for n := max(have+1, MinTrials); n <= maxTrials; n++ {
		if chanceOfNoneInBase(n*affected/have, n, n) <= j.eventAlpha+rounding {
			return n
		}
	}
	return 0
}

package results

import (
	"strings"
	"testing"
	"time"
)

func validTrial(m Metrics) Trial { return Trial{Audit: AuditPass, Valid: true, Metrics: m} }

// withSlow gives a trial a histogram of 1,000 requests, some of which took a second.
func withSlow(t Trial, slow int) Trial {
	h := NewHistogram(3)
	for i := range 1000 {
		if i < slow {
			h.Record(time.Second)
		} else {
			h.Record(time.Millisecond)
		}
	}
	t.Latency = map[string]*Histogram{"traffic": h}
	return t
}

func TestLostRequestsCountAgainstALatencyBound(t *testing.T) {
	const p99 = "traffic.p99_ms"
	losing := func(kind string, n float64) Trial {
		return validTrial(Metrics{p99: 1, "traffic.offered": 1000, "traffic." + kind: n})
	}
	for name, c := range map[string]struct {
		metric string
		trial  Trial
		want   Standing
	}{
		"at the bound":              {p99, validTrial(Metrics{p99: 50}), Kept},
		"over the bound":            {p99, validTrial(Metrics{p99: 50.1}), Missed},
		"absent":                    {p99, validTrial(nil), NotMeasured},
		"a latency of zero":         {p99, validTrial(Metrics{p99: 0}), NotMeasured},
		"a count of zero":           {"db.deadlocks", validTrial(Metrics{"db.deadlocks": 0}), Kept},
		"too many shed":             {p99, losing("shed", 11), Missed},
		"too many failed":           {p99, losing("failed", 11), Missed},
		"too many unknown":          {p99, losing("unknown", 11), Missed},
		"too many unfinished":       {p99, losing("unfinished", 11), Missed},
		"all shed":                  {p99, validTrial(Metrics{"traffic.offered": 9, "traffic.shed": 9}), Missed},
		"lost and slow fill it":     {p99, withSlow(losing("shed", 6), 4), Kept},
		"lost and slow overfill it": {p99, withSlow(losing("shed", 6), 5), Missed},
		"slow ones are not known":   {p99, losing("shed", 6), NotMeasured},
		"none was slow":             {p99, validTrial(Metrics{p99: 1, "traffic.max_ms": 9, "traffic.offered": 1000, "traffic.shed": 6}), Kept},
		"one lost under a maximum":  {"traffic.max_ms", validTrial(Metrics{"traffic.max_ms": 1, "traffic.offered": 1000, "traffic.shed": 1}), Missed},
		"one transaction's losses":  {"traffic.buy.p99_ms", validTrial(Metrics{"traffic.buy.p99_ms": 1, "traffic.buy.offered": 10, "traffic.buy.failed": 1}), Missed},
		"shed under a p95":          {"traffic.p95_ms", validTrial(Metrics{"traffic.p95_ms": 1, "traffic.offered": 100, "traffic.shed": 6}), Missed},
		"shed under a mean":         {"traffic.mean_ms", validTrial(Metrics{"traffic.mean_ms": 1, "traffic.offered": 1000, "traffic.shed": 1}), NotMeasured},
		"enough throughput":         {"traffic.per_second", validTrial(Metrics{"traffic.per_second": 900}), Kept},
		"too few committed":         {"traffic.buy.committed", validTrial(Metrics{"traffic.buy.committed": 49}), Missed},
		"throughput absent":         {"traffic.per_second", validTrial(nil), NotMeasured},
		"the generator's lag":       {"traffic.lag_p99_ms", validTrial(Metrics{"traffic.lag_p99_ms": 1, "traffic.offered": 10, "traffic.shed": 9}), Kept},
	} {
		v := Variant{SLO: map[string]float64{c.metric: 50}, Trials: []Trial{c.trial}}
		if got := v.CheckSLO()[0]; got.Standing != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestNoSLOIsKeptByTurningTheTrafficAway(t *testing.T) {
	trials := []Trial{validTrial(Metrics{"job.seconds": 1, "traffic.per_second": 90, "traffic.offered": 100, "traffic.shed": 2})}
	for want, slo := range map[string]map[string]float64{
		"traffic.lost_percent ≤ 1%: missed (in the only trial, at 2%)": {"job.seconds": 5},
		"traffic.shed ≤ 3: kept":                                       {"job.seconds": 5, "traffic.shed": 3},
		"traffic.lost_percent ≤ 1%: missed":                            {"traffic.failed": 0},
		"traffic.per_second ≥ 99/s: missed":                            {"traffic.p99_ms": 9, "traffic.per_second": 99},
	} {
		checks := (&Variant{SLO: slo, Trials: trials}).CheckSLO()
		if len(checks) != 2 || !strings.HasPrefix(checks[1].String(), want) {
			t.Errorf("got %v, want it to end with %q", checks, want)
		}
	}
}

func TestOutcome(t *testing.T) {
	good, slow, blind := validTrial(Metrics{"job.seconds": 1}), validTrial(Metrics{"job.seconds": 9}), validTrial(nil)
	invalid := Trial{Audit: AuditPass, Invalid: []string{"the generator\nlagged"}, Metrics: slow.Metrics}
	broken := Trial{Audit: AuditFail, Invariants: []Invariant{{Name: "kept"}, {Name: "none-left", Violations: 2}}}
	for name, c := range map[string]struct {
		trials       []Trial
		plain, gated Outcome
		reason       string
	}{
		"all is well":                    {[]Trial{good}, Pass, Pass, ""},
		"one trial misses":               {[]Trial{good, slow, good}, Pass, Fail, "in 1 of 3 trials, at worst 9 s"},
		"an invalid trial is left out":   {[]Trial{good, invalid, good}, Pass, Pass, ""},
		"half are invalid":               {[]Trial{good, invalid}, Inconclusive, Inconclusive, "the generator lagged"},
		"no trials":                      {nil, Inconclusive, Inconclusive, "no trial finished"},
		"not measured is not kept":       {[]Trial{good, blind}, Pass, Inconclusive, "not measured"},
		"a miss outranks invalid":        {[]Trial{slow, invalid}, Inconclusive, Fail, "missed"},
		"a failed audit outranks a miss": {[]Trial{slow, slow, broken}, Broken, Broken, "v: the audit failed on none-left"},
	} {
		r := Result{Variants: []Variant{{Name: "v", SLO: map[string]float64{"job.seconds": 5}, Trials: c.trials}}}
		plain, _ := r.Outcome(false)
		gated, reason := r.Outcome(true)
		if plain != c.plain || gated != c.gated || !strings.Contains(reason, c.reason) {
			t.Errorf("%s: got %v, gated %v (%s); want %v, gated %v (%s)", name, plain, gated, reason, c.plain, c.gated, c.reason)
		}
	}
}

func TestAGateNeedsAnSLOAndAWholeRun(t *testing.T) {
	r := Result{Variants: []Variant{{Name: "v", Trials: []Trial{validTrial(nil)}}}}
	if outcome, reason := r.Outcome(true); outcome != Inconclusive || !strings.Contains(reason, "no SLO") {
		t.Errorf("without an SLO: %v, %s", outcome, reason)
	}
	r.Stopped = "interrupted"
	if outcome, reason := r.Outcome(false); outcome != Inconclusive || !strings.Contains(reason, "interrupted") {
		t.Errorf("stopped: %v, %s", outcome, reason)
	}
}

package results

import "math"

// Decision says whether a variant will hold at the scenario's rate.
type Decision string

// The decisions.
const (
	Go   Decision = "go"
	NoGo Decision = "no-go"
	// Marginal means that at the scenario's rate, or below it, trials went both ways.
	Marginal Decision = "marginal"
	// Undecided means that too few trials speak to the scenario's rate.
	Undecided Decision = "undecided"
)

// Decision judges a variant that has a Capacity. As with any SLO here, one
// miss is enough to withhold a go.
func (v *Variant) Decision() Decision {
	c := v.Capacity
	below, above := c.Between(0, c.Own.Rate), c.Between(c.Own.Rate, math.Inf(1))
	switch {
	case v.AuditFailed(), below[Missed] >= c.Confirm && above[Kept] == 0:
		return NoGo
	case below[Missed] > 0 && above[Kept] > 0:
		return Marginal
	case above[Kept] >= c.Confirm && c.Limit.Holds >= c.Own.Rate:
		return Go
	}
	return Undecided
}

// CapacityOutcome judges a finished search. Decisions count only under gate.
func (r *Result) CapacityOutcome(gate bool) (outcome Outcome, reason string) {
	var checks []Check
	for i := range r.Variants {
		v := &r.Variants[i]
		checks = append(checks, v.CheckAudits())
		if v.Capacity == nil {
			continue
		}
		if decision := v.Decision(); gate {
			outcome := map[Decision]Outcome{NoGo: Fail, Marginal: Fail, Undecided: Inconclusive}[decision]
			checks = append(checks, Check{v.Name, "capacity", outcome, string(decision) + " at " + UnitPerSecond.Format(v.Capacity.Own.Rate)})
		}
		for _, doubt := range v.Capacity.Unfinished() {
			checks = append(checks, Check{v.Name, "search", Inconclusive, doubt})
		}
	}
	return Worst(checks)
}

// Unfinished says which searches did not settle, and why.
func (c *Capacity) Unfinished() []string {
	var reasons []string
	note := func(search string, ending Ending, obstacle string) {
		switch ending {
		case Unmeasured:
			reasons = append(reasons, "the search for "+search+" met the lab's limit, not the server's: "+obstacle)
		case Unsettled:
			reasons = append(reasons, "the search for "+search+" ended before repeated trials had settled it")
		}
	}
	note("the highest rate", c.Limit.Ending, c.Limit.Obstacle)
	if c.Tuning != nil {
		note("the fastest job", c.Tuning.Ending, "its trials were invalid")
	}
	if c.Hardware != nil {
		note("the smallest hardware", c.Hardware.Ending, "its trials were invalid")
	}
	return reasons
}

package capacity

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/scenarios"
)

const (
	// rungsPerDoubling puts rates 9% apart, which is about as fine as the noise
	// between trials lets a few of them tell.
	rungsPerDoubling = 8
	// defaultFloor is the share of the scenario's rate below which the search does not go.
	defaultFloor = 1.0 / 16
)

func (s *Search) rateRungs(own results.Setting) rungs {
	low, high := cmp.Or(s.MinRate, own.Rate*defaultFloor), cmp.Or(s.MaxRate, scenarios.MaxRate)
	rates := geometric(min(low, own.Rate), own.Rate, max(high, own.Rate), rungsPerDoubling)
	r := rungs{start: slices.Index(rates, own.Rate), stride: rungsPerDoubling}
	for _, rate := range rates {
		r.settings = append(r.settings, own.WithRate(rate))
	}
	return r
}

// geometric returns low, through and high, and round values between them that
// lie an equal ratio apart, in rising order.
func geometric(low, through, high float64, perDoubling int) []float64 {
	values := []float64{low, through, high}
	steps := func(to float64) float64 { return math.Round(math.Log2(to/through) * float64(perDoubling)) }
	for step := steps(low) + 1; step < steps(high); step++ {
		if step != 0 {
			values = append(values, round(through*math.Exp2(step/float64(perDoubling))))
		}
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// round keeps three significant digits.
func round(value float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64) // it reads what it wrote
	return rounded
}

// limit is what the trials so far say of the highest rate.
func (v *subject) limit() results.Limit {
	if v.variant.AuditFailed() {
		return results.Limit{Ending: results.Settled}
	}
	l := v.ladder(v.rates)
	limit := results.Limit{Ending: l.ending()}
	holds, breaks := l.holds(), l.breaks()
	if holds != none {
		limit.Holds = v.rates.settings[holds].Rate
	}
	nearest := v.rates.settings[holds+1:]
	if breaks != none {
		limit.Breaks, nearest = v.rates.settings[breaks].Rate, nearest[:breaks-holds]
	}
	// Deep in overload everything is short; what ran out first shows at the boundary.
	var causes []results.Cause
	for _, p := range v.Probes {
		if p.Standing == results.Missed && slices.Contains(nearest, p.Setting) {
			causes = append(causes, p.Cause)
		}
	}
	limit.Cause = commonest(causes)
	if limit.Ending == results.Unmeasured {
		setting := v.rates.settings[l.obstacle()]
		probes := slices.DeleteFunc(v.At(setting), func(p results.Probe) bool { return p.Standing != results.NotMeasured })
		limit.Obstacle = "at " + results.UnitPerSecond.Format(setting.Rate) + " " + probes[0].Reason
	}
	return limit
}

func commonest(causes []results.Cause) results.Cause {
	votes := map[results.Resource]int{}
	for _, c := range causes {
		votes[c.Resource]++
	}
	var best results.Cause
	for _, c := range causes {
		if votes[c.Resource] > votes[best.Resource] {
			best = c
		}
	}
	return best
}

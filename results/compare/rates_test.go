package compare

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/contend-lab/contend/results"
)

// machine draws runs whose truth is known.
type machine struct {
	trials int
	// slowdown multiplies the candidate's p99, or with all set each gated metric.
	slowdown float64
	all      bool
	// noise is each trial's own; drift is shared by a round; both are on the logarithms.
	noise, drift float64
	// stalls is the share of trials whose p99 is tripled; deadlocks is the mean a trial.
	stalls, deadlocks float64
	unpaired          bool
}

func (m machine) gate(t *testing.T, random *rand.Rand) *Verdict {
	sides := [2]columns{{}, {}}
	for range m.trials {
		drift := m.drift * random.NormFloat64()
		for i, side := range sides {
			for _, rule := range DefaultRules(0) {
				value := math.Exp(drift + m.noise*random.NormFloat64())
				if i == 1 && (m.all || rule.Metric == p99) {
					value *= m.slowdown
				}
				if rule.Metric == p99 && random.Float64() < m.stalls {
					value *= 3
				}
				side[rule.Metric] = append(side[rule.Metric], value)
			}
			side["db.deadlocks"] = append(side["db.deadlocks"], distuv.Poisson{Lambda: m.deadlocks, Src: random}.Rand())
		}
	}
	if m.unpaired {
		return gate(t, run(variant("v", sides[0])), run(variant("v", sides[1])))
	}
	r := paired(sides[0], sides[1])
	return gate(t, r, r)
}

func (m machine) rate(t *testing.T, outcome results.Outcome) float64 {
	const runs = 500
	random := rand.New(rand.NewPCG(1, 1))
	n := 0.0
	for range runs {
		if m.gate(t, random).Outcome == outcome {
			n++
		}
	}
	t.Logf("%v in %.1f%% of %d runs", outcome, 100*n/runs, runs)
	return n / runs
}

func TestErrorRates(t *testing.T) {
	const fail, pass = results.Fail, results.Pass
	for name, c := range map[string]struct {
		machine
		outcome  results.Outcome
		from, to float64
	}{
		"unchanged and quiet passes":       {machine{trials: 7, slowdown: 1, noise: 0.03, drift: 0.2}, pass, 0.95, 1},
		"unchanged, 3 noisy trials":        {machine{trials: 3, slowdown: 1, noise: 0.5}, fail, 0, 0.05},
		"unchanged, 3 noisy, unpaired":     {machine{trials: 3, slowdown: 1, noise: 0.5, unpaired: true}, fail, 0, 0.05},
		"unchanged, with stalls":           {machine{trials: 7, slowdown: 1, noise: 0.05, stalls: 0.2}, fail, 0, 0.05},
		"unchanged, rare deadlocks":        {machine{trials: 3, slowdown: 1, noise: 0.1, deadlocks: 0.7}, fail, 0, 0.05},
		"unchanged, frequent deadlocks":    {machine{trials: 5, slowdown: 1, noise: 0.1, deadlocks: 5}, fail, 0, 0.05},
		"all at the margin fail 1 in 20":   {machine{trials: 5, slowdown: 1.1, all: true, noise: 0.05}, fail, 0.03, 0.07},
		"one at the margin passes 1 in 20": {machine{trials: 5, slowdown: 1.1, noise: 0.02}, pass, 0.03, 0.07},
		"25% in one metric, under drift":   {machine{trials: 7, slowdown: 1.25, noise: 0.05, drift: 0.2}, fail, 0.9, 1},
		"25% in one metric, unpaired":      {machine{trials: 7, slowdown: 1.25, noise: 0.05, unpaired: true}, fail, 0.9, 1},
		"25% in all three":                 {machine{trials: 5, slowdown: 1.25, all: true, noise: 0.05}, fail, 0.9, 1},
		"25% hidden in noise never passes": {machine{trials: 3, slowdown: 1.25, noise: 0.3}, pass, 0, 0.01},
		"threefold, as without an index":   {machine{trials: 5, slowdown: 3, all: true, noise: 0.3}, fail, 0.9, 1},
	} {
		t.Run(name, func(t *testing.T) {
			if rate := c.rate(t, c.outcome); rate < c.from || rate > c.to {
				t.Errorf("want between %v and %v", c.from, c.to)
			}
		})
	}
}

func TestTheTrialsAskedForUsuallySettleIt(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for _, slowdown := range []float64{1, 1.25} {
		asked, settled := 0, 0
		for asked < 200 {
			m := machine{trials: 4, slowdown: slowdown, noise: 0.07}
			if m.trials = m.gate(t, random).TrialsNeeded; m.trials > 0 {
				asked++
				if m.gate(t, random).Outcome != results.Inconclusive {
					settled++
				}
			}
		}
		t.Logf("slowdown %v: settled %d of %d", slowdown, settled, asked)
		if 4*settled < 3*asked {
			t.Errorf("want three in four")
		}
	}
}

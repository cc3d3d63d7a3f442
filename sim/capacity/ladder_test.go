package capacity

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/contend-lab/contend/results"
)

// finish searches a ladder of rates around 500, and returns how many trials it took.
func finish(confirm int, trial func(rate float64) results.Standing) (l ladder, rates []results.Setting, trials int) {
	r := new(Search).rateRungs(results.Setting{Rate: 500})
	l = ladder{make([]results.Tally, len(r.settings)), r.start, r.stride, confirm}
	for rung := l.next(); rung != none && trials < 30+6*confirm; rung = l.next() {
		l.tallies[rung][trial(r.settings[rung].Rate)]++
		trials++
	}
	return l, r.settings, trials
}

func keptIf(kept bool) results.Standing {
	if kept {
		return results.Kept
	}
	return results.Missed
}

func TestWithoutNoiseTheIntervalIsOneStepAroundTheTruth(t *testing.T) {
	for truth := 32.0; truth < 900_000; truth *= 1.07 {
		l, rates, trials := finish(3, func(rate float64) results.Standing { return keptIf(rate <= truth) })
		holds, breaks := rates[l.holds()].Rate, rates[l.breaks()].Rate
		if holds > truth || breaks <= truth || breaks > 1.14*holds || l.ending() != results.Settled {
			t.Errorf("capacity %v: got %v to %v, %s", truth, holds, breaks, l.ending())
		}
		if most := 11 + int(math.Abs(math.Log2(truth/500))); trials > most {
			t.Errorf("capacity %v: %d trials, want at most %d", truth, trials, most)
		}
	}
}

// In each trial the server's limit is its capacity times log-normal noise; a
// stall makes it miss at any rate, and a late generator voids the trial.
func TestNoiseWidensTheIntervalSoThatItStillHoldsTheTruth(t *testing.T) {
	const searches = 1000
	lastWidth := 0.0
	for _, c := range []struct{ noise, stalls, invalid, covered, safe, tight float64 }{
		{0.02, 0, 0, 0.95, 0.99, 0.99},
		{0.05, 0, 0, 0.9, 0.99, 0.9},
		{0.05, 0.05, 0.1, 0.9, 0.99, 0.8},
		// With so much noise a rate that is safe often keeps the SLO at 120% too.
		{0.15, 0, 0, 0.85, 0.85, 0.5},
	} {
		var covered, safe, tight, width, trials float64
		for seed := range uint64(searches) {
			random := rand.New(rand.NewPCG(seed, 1))
			truth := 200 * math.Pow(20, random.Float64())
			keeps := func(rate float64) bool { return rate <= truth*math.Exp(c.noise*random.NormFloat64()) }
			l, rates, n := finish(3, func(rate float64) results.Standing {
				if random.Float64() < c.invalid {
					return results.NotMeasured
				}
				return keptIf(keeps(rate) && random.Float64() >= c.stalls)
			})
			trials += float64(n) / searches
			if l.ending() != results.Settled || l.holds() == none || l.breaks() == none {
				continue
			}
			holds, breaks := rates[l.holds()].Rate, rates[l.breaks()].Rate
			width += (breaks/holds - 1) / searches
			if holds <= truth && truth <= breaks {
				covered += 1.0 / searches
			}
			if keeps(0.9 * holds) {
				safe += 1.0 / searches
			}
			if !keeps(1.2 * holds) {
				tight += 1.0 / searches
			}
		}
		t.Logf("%+v: covered %.3f, 90%% keeps %.3f, 120%% breaks %.3f, width %.3f, %.1f trials", c, covered, safe, tight, width, trials)
		if covered < c.covered || safe < c.safe || tight < c.tight || width <= lastWidth || trials > 22 {
			t.Errorf("%+v: outside its bounds", c)
		}
		lastWidth = width
	}
}

func TestAStrayMissDoesNotEndTheSearch(t *testing.T) {
	for stray := 1; stray <= 12; stray++ {
		n := 0
		l, rates, _ := finish(3, func(rate float64) results.Standing {
			n++
			return keptIf(rate <= 5000 && n != stray)
		})
		if holds, breaks := rates[l.holds()].Rate, rates[l.breaks()].Rate; holds < 4300 || holds > 5000 || breaks <= 5000 {
			t.Errorf("a miss in trial %d: got %v to %v", stray, holds, breaks)
		}
	}
}

func TestWhateverTrialsSayASettledIntervalAgreesWithThem(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 2))
		confirm := 1 + random.IntN(4)
		l, _, _ := finish(confirm, func(float64) results.Standing { return results.Standing(random.IntN(3)) })
		if l.ending() != results.Settled {
			continue
		}
		holds, breaks := l.holds(), l.breaks()
		if holds != none && (!l.tallies[holds].Clean() || l.tallies[holds][results.Kept] < confirm) {
			t.Errorf("seed %d: holds at %v", seed, l.tallies[holds])
		}
		if breaks != none && (breaks <= holds || l.tallies[breaks][results.Kept] > 0 && !blind(l.tallies[breaks])) {
			t.Errorf("seed %d: breaks at rung %d, %v, and holds at %d", seed, breaks, l.tallies[breaks], holds)
		}
	}
}

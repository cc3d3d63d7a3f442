package capacity

import (
	"slices"

	"github.com/contend-lab/contend/results"
)

// ladder is a row of settings, each harder on the SLO than the one before, and
// what their trials have shown so far. It keeps no other state, so a search
// that stops anywhere still has its best answer.
//
// Trials are noisy, so no single one is believed for good. One trial a rung
// finds the boundary; the rungs on either side of it are then repeated, and
// each that contradicts itself moves its end of the interval outwards.
type ladder struct {
	tallies []results.Tally
	// start is the first rung to try, and stride the step upwards until one fails.
	start, stride int
	// confirm is how many trials must agree on a rung.
	confirm int
}

// none stands for no rung.
const none = -1

// patience is by how many the invalid trials of a rung must outnumber the
// valid ones before it is given up.
const patience = 3

func blind(t results.Tally) bool { return t[results.NotMeasured] >= t.Valid()+patience }

func missed(t results.Tally) bool { return t[results.Missed] > 0 }

func barred(t results.Tally) bool { return missed(t) || blind(t) }

// above is the lowest rung above another that passes a test.
func (l ladder) above(rung int, test func(results.Tally) bool) int {
	if i := slices.IndexFunc(l.tallies[rung+1:], test); i >= 0 {
		return rung + 1 + i
	}
	return none
}

func (l ladder) highest(test func(results.Tally) bool) int {
	for i, t := range slices.Backward(l.tallies) {
		if test(t) && !blind(t) {
			return i
		}
	}
	return none
}

// reached is the highest rung at which any trial kept the SLO.
func (l ladder) reached() int {
	return l.highest(func(t results.Tally) bool { return t[results.Kept] > 0 })
}

// holds is the highest rung at which every trial kept the SLO.
func (l ladder) holds() int { return l.highest(results.Tally.Clean) }

// breaks is the lowest rung from which every trial missed it.
func (l ladder) breaks() int { return l.above(l.reached(), missed) }

// confirmed reports whether a clean rung has had enough trials. Each miss on
// an easier rung is evidence against it, and asks for one more.
func (l ladder) confirmed(rung int) bool {
	need := l.confirm
	for _, t := range l.tallies[:rung] {
		need += t[results.Missed]
	}
	return l.tallies[rung][results.Kept] >= need
}

// next is the rung to try now, or none when the search is over.
func (l ladder) next() int {
	// A stray miss at the start would send the whole search the wrong way.
	if t := l.tallies[l.start]; !blind(t) && (t.Valid() == 0 || missed(t) && t.Valid() < min(2, l.confirm)) {
		return l.start
	}
	if rung := l.nextUpper(); rung != none {
		return rung
	}
	return l.nextLower()
}

// nearby is how far an end of the interval moves after a contradiction, which
// shows that the boundary is close.
const nearby = 2

func (l ladder) nextUpper() int {
	reached, last := l.reached(), len(l.tallies)-1
	bar := l.above(reached, barred)
	switch {
	case reached == none && bar > 0:
		return max(bar-2*l.stride, 0)
	case bar == none && reached < last:
		return min(reached+l.stride, last)
	case bar-reached > 1 && missed(l.tallies[reached]):
		return min((reached+bar)/2, reached+nearby)
	case bar-reached > 1:
		return (reached + bar) / 2
	}
	if rung := l.breaks(); rung != none && !blind(l.tallies[rung]) && l.tallies[rung][results.Missed] < l.confirm {
		return rung
	}
	return none
}

func (l ladder) nextLower() int {
	holds := l.holds()
	bar := l.above(holds, barred)
	switch {
	case holds == none && bar > 0:
		return max(bar-nearby, 0)
	case holds == none:
		return none
	case bar-holds > 1:
		return max((holds+bar)/2, bar-nearby)
	case !l.confirmed(holds):
		return holds
	}
	return none
}

// obstacle is the rung whose invalid trials left an end of the interval open.
func (l ladder) obstacle() int {
	holds := l.holds()
	if holds != none && l.breaks() != none || holds == none && missed(l.tallies[0]) {
		return none
	}
	return l.above(holds, blind)
}

func (l ladder) ending() results.Ending {
	switch {
	case l.next() != none:
		return results.Unsettled
	case l.obstacle() != none:
		return results.Unmeasured
	}
	return results.Settled
}

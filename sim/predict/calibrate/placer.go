package calibrate

import (
	"slices"

	"github.com/contend-lab/contend/sim/predict"
)

// placer says which variable of a statement places a lock. It looks at all the
// statement's executions, so that one chance equality decides nothing.
type placer struct {
	// runs counts the executions that locked rows of a table. explained counts those
	// in which a variable named such a row, and repeated those in which an owner recurred.
	runs                map[*table]int
	explained, repeated map[tableText]int
}

type tableText struct {
	table *table
	text  string
}

func newPlacer(executions []*execution) placer {
	p := placer{map[*table]int{}, map[tableText]int{}, map[tableText]int{}}
	for _, e := range executions {
		owners, tables := map[tableText]bool{}, map[*table]bool{}
		for _, l := range e.locks {
			if l.onRow() {
				owners[tableText{l.table, l.cells[l.table.owner]}], tables[l.table] = true, true
			}
		}
		for owner := range owners {
			p.repeated[owner]++
		}
		for t := range tables {
			p.runs[t]++
			for _, v := range e.variables {
				if slices.ContainsFunc(v.values, func(text string) bool { return owners[tableText{t, text}] }) {
					p.explained[tableText{t, v.name}]++
				}
			}
		}
	}
	return p
}

// reach is how far from a variable's value a range of rows may lead.
const reach = 1000

// place returns the list item that a lock belongs to, if any, and its source and
// offset. A lock that only closes a gap belongs to the value that was sought in it.
func (p placer) place(e *execution, l *lock, owner string, closesGap bool) (of item, source string, offset int64) {
	t := l.table
	trusted := slices.DeleteFunc(slices.Clone(e.variables), func(v variable) bool {
		return p.runs[t] == 0 || 4*p.explained[tableText{t, v.name}] < p.runs[t]
	})
	slices.SortStableFunc(trusted, func(a, b variable) int { return p.merit(t, b) - p.merit(t, a) })
	at := func(v variable, text string, offset int64) (item, string, int64) {
		if v.list {
			return item{v.name, text}, "", offset
		}
		return item{}, v.name, offset
	}
	for _, v := range trusted {
		if !closesGap && slices.Contains(v.values, owner) {
			return at(v, owner, 0)
		}
	}
	if p.runs[t] > 1 && 2*p.repeated[tableText{t, owner}] > p.runs[t] {
		return item{}, "", predict.Ordinal(owner)
	}
	if len(trusted) == 0 {
		trusted = e.variables
	}
	if v, text, distance, ok := nearest(trusted, owner, closesGap); ok && closesGap {
		return at(v, text, 0)
	} else if ok {
		return at(v, text, distance)
	}
	if closesGap && len(trusted) > 0 && !trusted[0].list {
		return item{}, trusted[0].name, 0
	}
	return item{}, predict.Anywhere, 0
}

// merit prefers the variable that explains more and, of equals, one that the scenario draws.
func (p placer) merit(t *table, v variable) int {
	merit := 2 * p.explained[tableText{t, v.name}]
	if !v.derived {
		merit++
	}
	return merit
}

// nearest finds the value closest to an owner and within reach, or closest below it.
func nearest(variables []variable, owner string, below bool) (best variable, text string, distance int64, ok bool) {
	target, isWhole := whole(owner)
	for _, v := range variables {
		for _, candidate := range v.values {
			n, alsoWhole := whole(candidate)
			d := target - n
			if isWhole && alsoWhole && max(d, -d) <= reach && (d > 0 || !below) && (!ok || max(d, -d) < max(distance, -distance)) {
				best, text, distance, ok = v, candidate, d, true
			}
		}
	}
	return best, text, distance, ok
}

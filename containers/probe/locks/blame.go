package locks

import (
	"cmp"
	"slices"
	"time"

	"github.com/contend-lab/contend/results"
)

// place is an index of a table. Either is empty if the wait ended before the
// server could be asked.
type place struct{ table, index string }

// wait is one waiter and one of its blockers at the moment of a sample.
type wait struct {
	blocked string
	blocker blocker
	place
	// share is the blocker's part of the wait, when there are several.
	share float64
}

type blameKey struct {
	blocking, blocked string
	place
}

// blameTable adds up samples. The zero value is empty.
type blameTable struct {
	lost map[blameKey]time.Duration
	// inferred is the time whose blocking step was chosen among several.
	inferred time.Duration
}

// maxBlameRows bounds the table on a server with endless kinds of statement.
const maxBlameRows = 1000

func (t *blameTable) add(waits []wait, span time.Duration) {
	if span == 0 {
		return
	}
	if t.lost == nil {
		t.lost = map[blameKey]time.Duration{}
	}
	for _, w := range waits {
		key, lost := blameKey{w.blocker.name, w.blocked, w.place}, time.Duration(w.share*float64(span))
		if _, known := t.lost[key]; !known && len(t.lost) >= maxBlameRows {
			key = blameKey{blocking: "others", blocked: "others"}
		}
		t.lost[key] += lost
		if w.blocker.inferred {
			t.inferred += lost
		}
	}
}

func (t *blameTable) fill(found *results.Locks) {
	for key, lost := range t.lost {
		found.Blame = append(found.Blame, results.Blame{
			Blocking: key.blocking, Blocked: key.blocked, Table: key.table, Index: key.index, Seconds: lost.Seconds(),
		})
		found.BlamedSeconds += lost.Seconds()
	}
	slices.SortFunc(found.Blame, func(a, b results.Blame) int {
		return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), cmp.Compare(a.Blocking, b.Blocking), cmp.Compare(a.Blocked, b.Blocked))
	})
}

// edge is a row of the server's table of lock waits.
type edge struct {
	// wanted and obstacle are the ids of the two locks.
	wanted, obstacle string
}

// shares returns each edge's part of its waiter's time. A server lists every
// earlier request in the queue as a blocker; the holders get the blame, and the
// queue only when no holder is in the way.
func shares(edges []edge) []float64 {
	queued, holders, all := map[string]bool{}, map[string]int{}, map[string]int{}
	for _, e := range edges {
		queued[e.wanted] = true
	}
	for _, e := range edges {
		if all[e.wanted]++; !queued[e.obstacle] {
			holders[e.wanted]++
		}
	}
	parts := make([]float64, len(edges))
	for i, e := range edges {
		switch {
		case holders[e.wanted] == 0:
			parts[i] = 1 / float64(all[e.wanted])
		case !queued[e.obstacle]:
			parts[i] = 1 / float64(holders[e.wanted])
		}
	}
	return parts
}

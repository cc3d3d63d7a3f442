package locktable

import (
	"testing"
	"time"

	"github.com/contend-lab/contend/sim/predict/engine"
)

// move is a request at a time, and what must come of it and when. Each
// transaction commits at its end, or rolls back at once after a failure.
type move struct {
	at    time.Duration
	key   uint64
	mode  Mode
	rows  Rows
	want  Outcome
	until time.Duration
}

type script struct {
	changed int64
	moves   []move
	end     time.Duration
}

const patience = 100

func TestInterleavings(t *testing.T) {
	const all = AllRows
	for name, scripts := range map[string][]script{
		"readers share, and a writer waits for the last": {
			{0, []move{{0, 1, Shared, all, Granted, 0}}, 10},
			{0, []move{{1, 1, Shared, all, Granted, 1}}, 20},
			{0, []move{{2, 1, Exclusive, all, Granted, 20}}, 30},
		},
		"a reader does not pass a waiting writer": {
			{0, []move{{0, 1, Shared, all, Granted, 0}}, 10},
			{0, []move{{1, 1, Exclusive, all, Granted, 10}}, 20},
			{0, []move{{2, 1, Shared, all, Granted, 20}}, 30},
		},
		"other rows of the same key are free": {
			{0, []move{{0, 1, Exclusive, 0b01, Granted, 0}}, 10},
			{0, []move{{1, 1, Exclusive, 0b10, Granted, 1}, {2, 1, Exclusive, 0b11, Granted, 10}}, 20},
		},
		"the lighter loses, though the heavier closed the cycle": {
			{0, []move{{0, 1, Exclusive, all, Granted, 0}, {2, 2, Exclusive, all, Deadlocked, 3}}, 0},
			{50, []move{{1, 2, Exclusive, all, Granted, 1}, {3, 1, Exclusive, all, Granted, 3}}, 10},
		},
		"two upgrades deadlock": {
			{0, []move{{0, 1, Shared, all, Granted, 0}, {2, 1, Exclusive, all, Granted, 3}}, 10},
			{0, []move{{1, 1, Shared, all, Granted, 1}, {3, 1, Exclusive, all, Deadlocked, 3}}, 0},
		},
		"an upgrade passes one who waits for it": {
			{0, []move{{0, 1, Shared, all, Granted, 0}, {2, 1, Exclusive, all, Granted, 2}}, 10},
			{0, []move{{1, 1, Exclusive, all, Granted, 10}}, 20},
		},
		"gaps are shared, and two inserts into one deadlock": {
			{0, []move{{0, 1, Gap, all, Granted, 0}, {2, 1, Insert, all, Granted, 3}}, 10},
			{0, []move{{1, 1, Gap, all, Granted, 1}, {3, 1, Insert, all, Deadlocked, 3}}, 0},
		},
		"a scan waits for a fresh row, and an insert not for a row lock": {
			{0, []move{{0, 1, Exclusive, 1, Granted, 0}}, 5},
			{0, []move{{1, 1, Insert, all, Granted, 1}, {1, 1, Fresh, FreshRow, Granted, 1}}, 10},
			{0, []move{{6, 1, Shared, all, Granted, 10}}, 20},
		},
		"a wait times out, and those behind it go on": {
			{0, []move{{0, 1, Shared, all, Granted, 0}}, 500},
			{0, []move{{1, 1, Exclusive, all, TimedOut, 1 + patience}}, 0},
			{0, []move{{50, 1, Shared, all, Granted, 1 + patience}}, 200},
		},
		"the waiter that holds up others goes first": {
			{0, []move{{0, 1, Exclusive, all, Granted, 0}}, 10},
			{0, []move{{1, 1, Exclusive, all, Granted, 20}}, 30},
			{0, []move{{2, 2, Exclusive, all, Granted, 2}, {3, 1, Exclusive, all, Granted, 10}}, 20},
			{0, []move{{4, 2, Exclusive, all, Granted, 20}}, 30},
		},
		"a cycle shows when a waiter's blocker changes": {
			{0, []move{{0, 1, Shared, all, Granted, 0}}, 10},
			{0, []move{{1, 1, Shared, all, Granted, 1}, {4, 2, Exclusive, all, Deadlocked, 10}}, 0},
			{9, []move{{2, 2, Exclusive, all, Granted, 2}, {3, 1, Exclusive, all, Granted, 10}}, 20},
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := new(engine.Engine)
			table := New(e)
			err := e.Run(func() {
				for i, s := range scripts {
					e.Spawn(func() {
						txn := &Transaction{Changed: s.changed}
						for j, m := range s.moves {
							e.Pause(m.at - e.Now())
							if got := table.Acquire(t.Context(), txn, m.key, m.mode, m.rows, patience); got != m.want || e.Now() != m.until {
								t.Errorf("transaction %d, move %d: outcome %d at %d, want %d at %d", i, j, got, e.Now(), m.want, m.until)
							}
						}
						e.Pause(s.end - e.Now())
						table.Release(txn)
					})
				}
			})
			if err != nil || table.Keys() != 0 {
				t.Errorf("ended with %v and %d keys still locked", err, table.Keys())
			}
		})
	}
}

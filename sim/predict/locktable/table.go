// Package locktable is InnoDB's lock manager in virtual time. It holds only the
// locks that are granted or awaited.
//
// As in MySQL 8, a waiter knows one transaction that blocks it, a deadlock is a
// cycle of such edges, its victim is the lightest member, and a freed lock goes
// first to the waiter that holds up the most others.
package locktable

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/contend-lab/contend/sim/predict/engine"
)

// Outcome is how a request for a lock ended.
type Outcome int

// The outcomes. After any but Granted the transaction still holds its earlier locks.
const (
	Granted Outcome = iota
	Deadlocked
	TimedOut
	// Refused means that the lock was taken and the caller had no patience.
	Refused
	Interrupted
	pending
)

// Table is the locks of one server.
type Table struct {
	// Undetected leaves deadlocks to the timeout.
	Undetected bool
	// Waits, Deadlocks and Timeouts count from the start. Waited sums the waits that have ended.
	Waits, Deadlocks, Timeouts int64
	Waited                     time.Duration

	engine  *engine.Engine
	queues  queues
	waiters []*Transaction
}

// Transaction is a holder of locks. The zero value holds none.
type Transaction struct {
	// Changed is the rows that it would have to undo, which add to its weight.
	Changed int64

	held []*queue
	// While it waits, wanted is its request in the queue waitsIn.
	wanted  request
	waitsIn *queue
	blocker *Transaction
	process *engine.Process
	outcome Outcome
	// blocking is scratch: how many wait for it, directly or not.
	blocking int
}

type request struct {
	owner *Transaction
	mode  Mode
	rows  Rows
}

func (r request) waitsFor(other request) bool {
	return r.owner != other.owner && r.rows&other.rows != 0 && r.mode.waitsFor(other.mode)
}

type queue struct {
	key     uint64
	next    *queue
	granted []request
	// room holds the first of granted, which is most often the only one.
	room    [1]request
	waiting []*Transaction
}

// New returns an empty table.
func New(e *engine.Engine) *Table {
	return &Table{engine: e, queues: queues{buckets: make([]*queue, 1024)}}
}

// Keys is the number of keys with a lock on them.
func (table *Table) Keys() int { return table.queues.count }

// Acquire locks some rows of a key, and waits for them at most as long as patience.
func (table *Table) Acquire(ctx context.Context, t *Transaction, key uint64, mode Mode, rows Rows, patience time.Duration) Outcome {
	r := request{t, mode, rows}
	q := table.queues.find(key)
	if q == nil {
		if mode != Insert {
			table.queues.open(key).grant(r)
		}
		return Granted
	}
	for _, own := range q.granted {
		if own.owner == t && own.mode.covers(mode) && own.rows&rows == rows {
			return Granted
		}
	}
	blocker := q.holderAgainst(r)
	for i := 0; blocker == nil && i < len(q.waiting); i++ {
		// A transaction may pass one that is waiting for it anyway.
		if ahead := q.waiting[i]; r.waitsFor(ahead.wanted) && ahead.blocker != t {
			blocker = ahead
		}
	}
	switch {
	case blocker == nil:
		q.grant(r)
		return Granted
	case patience <= 0:
		return Refused
	}
	t.wanted, t.waitsIn, t.blocker = r, q, blocker
	return table.wait(ctx, t, patience)
}

func (q *queue) holderAgainst(r request) *Transaction {
	for _, held := range q.granted {
		if r.waitsFor(held) {
			return held.owner
		}
	}
	return nil
}

func (q *queue) grant(r request) {
	if !slices.ContainsFunc(q.granted, func(held request) bool { return held.owner == r.owner }) {
		r.owner.held = append(r.owner.held, q)
	}
	q.granted = append(q.granted, r)
}

func (table *Table) wait(ctx context.Context, t *Transaction, patience time.Duration) Outcome {
	began := table.engine.Now()
	t.outcome, t.process = pending, table.engine.Current()
	t.waitsIn.waiting, table.waiters = append(t.waitsIn.waiting, t), append(table.waiters, t)
	table.Waits++
	if table.breakCycle(t); t.outcome == pending {
		table.engine.Wait(ctx, began+patience)
	}
	table.Waited += table.engine.Now() - began
	switch {
	case t.outcome != pending:
	case ctx.Err() != nil:
		table.withdraw(t, Interrupted)
	default:
		table.Timeouts++
		table.withdraw(t, TimedOut)
	}
	return t.outcome
}

// endWait takes a transaction out of its queue, and wakes it.
func (table *Table) endWait(t *Transaction, outcome Outcome) {
	is := func(other *Transaction) bool { return other == t }
	t.waitsIn.waiting, table.waiters = slices.DeleteFunc(t.waitsIn.waiting, is), slices.DeleteFunc(table.waiters, is)
	t.outcome, t.waitsIn, t.blocker = outcome, nil, nil
	if t.process != table.engine.Current() {
		table.engine.Wake(t.process)
	}
}

func (table *Table) withdraw(t *Transaction, outcome Outcome) {
	q := t.waitsIn
	table.endWait(t, outcome)
	table.reconsider(q, t)
}

// breakCycle ends the deadlock, if any, that t's wait has closed.
func (table *Table) breakCycle(t *Transaction) {
	if table.Undetected {
		return
	}
	victim, member := t, t.blocker
	for range table.waiters {
		if member == nil || member == t {
			break
		}
		if member.weight() < victim.weight() {
			victim = member
		}
		member = member.blocker
	}
	if member == t {
		table.Deadlocks++
		table.withdraw(victim, Deadlocked)
	}
}

func (t *Transaction) weight() int64 { return t.Changed + int64(len(t.held)) }

// Release frees all of a transaction's locks, and leaves it as new.
func (table *Table) Release(t *Transaction) {
	for _, q := range t.held {
		kept := q.granted[:0]
		for _, r := range q.granted {
			if r.owner != t {
				kept = append(kept, r)
			}
		}
		q.granted = kept
		if len(q.waiting) > 0 {
			table.reconsider(q, t)
		} else if len(q.granted) == 0 {
			table.queues.close(q)
		}
	}
	t.held, t.Changed = t.held[:0], 0
}

// reconsider gives those who waited for the leaver their lock, or another blocker.
func (table *Table) reconsider(q *queue, leaver *Transaction) {
	freed := slices.DeleteFunc(slices.Clone(q.waiting), func(t *Transaction) bool { return t.blocker != leaver })
	if len(freed) > 1 {
		table.weigh()
		slices.SortStableFunc(freed, func(a, b *Transaction) int { return cmp.Compare(b.blocking, a.blocking) })
	}
	for _, t := range freed {
		if t.blocker = q.holderAgainst(t.wanted); t.blocker == nil {
			q.grant(t.wanted)
			table.endWait(t, Granted)
		}
	}
	for _, t := range freed {
		table.breakCycle(t)
	}
}

// weigh counts, for each waiter, those who wait behind it.
func (table *Table) weigh() {
	for _, t := range table.waiters {
		t.blocking = 0
	}
	for _, t := range table.waiters {
		// The bound ends the walk round a cycle that has not been broken.
		for ahead, steps := t.blocker, 0; ahead != nil && steps < len(table.waiters); ahead, steps = ahead.blocker, steps+1 {
			ahead.blocking++
		}
	}
}

// Blocker is the transaction that this one waits for, or nil.
func (t *Transaction) Blocker() *Transaction { return t.blocker }

// Cancel ends a transaction's wait, if it waits, as the victim of a deadlock that the table cannot see.
func (table *Table) Cancel(t *Transaction) {
	if t.waitsIn != nil {
		table.withdraw(t, Deadlocked)
	}
}

package predict

import (
	"errors"
	"slices"

	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/sim/predict/locktable"
	"github.com/contend-lab/contend/workload"
)

// The conflicts, with MySQL's numbers.
var (
	errDeadlock = &workload.ServerError{Kind: workload.Conflict, Code: 1213, Message: "deadlock (simulated)"}
	errTimeout  = &workload.ServerError{Kind: workload.Conflict, Code: 1205, Message: "lock wait timeout (simulated)"}
	errNowait   = &workload.ServerError{Kind: workload.Conflict, Code: 3572, Message: "locked, under NOWAIT (simulated)"}
)

// errSkipped is a row that SKIP LOCKED leaves out.
var errSkipped = errors.New("skipped")

// maxPieces is the most parts in which a statement takes a list's locks, with
// its CPU time spread between them.
const maxPieces = 8

// work takes a statement's locks, pages and CPU time.
func (c *conn) work(s *statement, touches []touch, cpu float64) error {
	pieces, lists := 1, make([][]int64, len(s.lists))
	for i, l := range s.lists {
		lists[i] = c.items(l)
		pieces = max(pieces, min(len(lists[i]), maxPieces))
	}
	if c.pool != nil && s.Batched {
		pieces = max(pieces, min(int(c.size()), maxPieces))
	}
	c.skipped = c.skipped[:0]
	if err := c.lock(s, touches, 0); err != nil {
		return err
	}
	for piece := range pieces {
		if c.pool != nil && s.Batched && c.batch != nil {
			for _, row := range part(c.batch.Rows, piece, pieces) {
				c.fetch(s, Ordinal(row[0]))
			}
		} else if c.pool != nil && piece == 0 {
			c.fetch(s, c.key)
		}
		for i, l := range s.lists {
			for _, item := range lists[i][l.taken(len(lists[i]), piece, pieces):l.taken(len(lists[i]), piece+1, pieces)] {
				if err := c.lock(s, l.shapes[c.random.IntN(len(l.shapes))], item); err != nil {
					return err
				}
			}
		}
		c.compute(cpu / float64(pieces))
	}
	return nil
}

// fetch brings in a statement's pages for a key.
func (c *conn) fetch(s *statement, key int64) {
	for _, r := range s.reaches {
		for i := range r.count {
			page := c.layout.page(r, i, key)
			c.touch(page, i < r.dirty, c.weight)
			if r.purged {
				c.garbage = append(c.garbage, page)
			}
		}
	}
}

// taken is how many of a list's items have been locked when a piece begins.
func (l *list) taken(items, piece, pieces int) int {
	switch at := float64(piece) / float64(pieces); {
	case at <= l.from && piece < pieces:
		return 0
	case at >= l.to:
		return items
	default:
		return int(float64(items) * (at - l.from) / (l.to - l.from))
	}
}

func part[T any](all []T, piece, pieces int) []T {
	return all[piece*len(all)/pieces : (piece+1)*len(all)/pieces]
}

// items gives a list in ascending order, in which a scan of an index meets it.
func (c *conn) items(l list) []int64 {
	var items []int64
	if values, ok := c.variables[l.slot].([]scenarios.Value); ok {
		for _, v := range values {
			items = append(items, Ordinal(v))
		}
	} else if c.batch != nil {
		if column := slices.Index(c.batch.Columns, l.column); column >= 0 {
			items = make([]int64, len(c.batch.Rows))
			for i, row := range c.batch.Rows {
				items[i] = Ordinal(row[column])
			}
		}
	}
	slices.Sort(items)
	return items
}

// Keys that stand for no row.
const (
	wholeIndex = -1 << 63
	afterLast  = 1<<63 - 1
)

// lock takes some locks in order. Those without a source are placed from origin.
func (c *conn) lock(s *statement, touches []touch, origin int64) error {
	for i := range touches {
		t := &touches[i]
		value := t.offset
		switch t.slot {
		case constant:
			value += origin
		case anywhere:
			value = 1 + c.random.Int64N(t.index.rows)
		case everywhere:
			value = wholeIndex
		case theEnd:
			value = afterLast
		default:
			value += Ordinal(c.variables[t.slot])
		}
		if t.index.swept && t.slot != everywhere && t.mode != locktable.Gap {
			if err := c.acquire(s, t.index, wholeIndex, intention(t.mode), locktable.AllRows); err != nil && !errors.Is(err, errSkipped) {
				return err
			}
		}
		switch err := c.acquire(s, t.index, value, t.mode, t.rows); {
		case errors.Is(err, errSkipped):
			c.skipped = append(c.skipped, origin)
			return nil
		case err != nil:
			return err
		}
	}
	return nil
}

// intention is what a lock on part of an index means for one on all of it.
func intention(mode locktable.Mode) locktable.Mode {
	switch mode {
	case locktable.Exclusive:
		return locktable.IntendExclusive
	case locktable.Shared:
		return locktable.IntendShared
	default:
		return mode
	}
}

func (c *conn) acquire(s *statement, in *index, value int64, mode locktable.Mode, rows locktable.Rows) error {
	patience, before := c.lockTimeout, c.Now()
	if s.nowait || s.skipLocked {
		patience = 0
	}
	switch c.locks.Acquire(c.life, &c.held, in.salt+uint64(value), mode, rows, patience) {
	case locktable.Deadlocked:
		return errDeadlock
	case locktable.TimedOut:
		return errTimeout
	case locktable.Interrupted:
		return c.broken()
	case locktable.Refused:
		if s.nowait {
			return errNowait
		}
		return errSkipped
	}
	if c.Now() > before {
		c.dispatch()
	}
	return nil
}

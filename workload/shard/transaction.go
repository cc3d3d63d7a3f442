package shard

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/contend-lab/contend/workload"
)

// transaction is what a conn has begun. It reaches a shard with its first
// statement there. On the first shard it is a plain transaction, so that one
// which goes no further costs what it would on a single server.
type transaction struct {
	// name is its kind, and empty while statements commit by themselves.
	name string
	// id is empty until it spans shards.
	id    string
	parts []part
}

type part struct {
	shard int
	// changed counts the rows written there.
	changed int64
}

func (t *transaction) part(shard int) *part {
	if i := slices.IndexFunc(t.parts, func(p part) bool { return p.shard == shard }); i >= 0 {
		return &t.parts[i]
	}
	return nil
}

func (t *transaction) branch(shard int) Branch {
	return Branch{Transaction: t.id, Decider: t.parts[0].shard, Shard: shard}
}

func (c *conn) Begin(name string) error {
	c.name = name
	return nil
}

// enter makes a shard ready for a statement.
func (c *conn) enter(shard int) error {
	if c.part(shard) != nil {
		return c.inPart(shard, func(Session) error { return nil })
	}
	return c.sessions.on(shard, func(session Session) error {
		if err := session.SetIsolation(c.isolation); err != nil {
			return err
		}
		r := c.router
		r.mu.Lock()
		if c.ids[shard] = session.ID(); len(c.parts) > 0 && c.id == "" {
			c.id = r.openTransaction()
		}
		r.mu.Unlock()
		if c.name == "" {
			return nil
		}
		if c.parts = append(c.parts, part{shard: shard}); len(c.parts) == 1 {
			return session.Begin(c.name)
		}
		return session.Join(c.name, c.branch(shard))
	})
}

// inPart calls f with the session that holds a part. A new one would not.
func (c *conn) inPart(shard int, f func(Session) error) error {
	if c.sessions.open[shard] == nil {
		return &workload.ServerError{Kind: workload.Disconnected, Message: "the connection to shard " + strconv.Itoa(shard+1) + " was lost"}
	}
	return c.sessions.on(shard, f)
}

// finish ends the i'th part. If it cannot, it ends the session, and the server
// or recovery does the rest.
func (c *conn) finish(i int, commit bool) error {
	shard := c.parts[i].shard
	err := c.inPart(shard, func(session Session) error {
		switch {
		case i > 0:
			return session.Finish(c.branch(shard), commit)
		case commit:
			return session.Commit()
		}
		return session.Rollback()
	})
	if err != nil {
		c.sessions.drop(shard)
	}
	return err
}

// end forgets the transaction, and so leaves what remains of it to recovery.
func (c *conn) end() {
	if c.id != "" {
		c.router.mu.Lock()
		delete(c.router.open, c.id)
		c.router.mu.Unlock()
	}
	c.transaction = transaction{parts: c.parts[:0]}
}

func (c *conn) Rollback() error {
	defer c.end()
	if c.name == "" && c.last >= 0 {
		// A procedure that failed may have left a transaction of its own open.
		return c.inPart(c.last, Session.Rollback)
	}
	return cmp.Or(c.router.together(len(c.parts), func(i int) error { return c.finish(i, false) })...)
}

func (c *conn) Commit() error {
	defer c.end()
	var writers []int
	for i, p := range c.parts {
		if p.changed > 0 {
			writers = append(writers, i)
		}
	}
	began := c.router.Now()
	if len(writers) > 1 {
		err := c.commitInTwoPhases()
		if err == nil {
			c.router.noteCommit(twoPhase, began)
		}
		return err
	}
	// A part that only read may have held locks that the writes relied on, and
	// only a commit shows that its session still does. So those go first.
	errs := c.router.together(len(c.parts), func(i int) error {
		if slices.Contains(writers, i) {
			return nil
		}
		return c.finish(i, true)
	})
	err := cmp.Or(errs...)
	if len(writers) == 0 {
		return err
	}
	if err = cmp.Or(err, c.finish(writers[0], err == nil)); err == nil {
		c.router.noteCommit(onePhase, began)
	}
	return err
}

// commitInTwoPhases prepares the branches, and then commits the first part with
// the decision in it. That one commit decides for all, so the first shard
// needs no prepare of its own and the router no disk.
func (c *conn) commitInTwoPhases() error {
	r, decider := c.router, c.parts[0].shard
	prepared := make([]bool, len(c.parts))
	err := cmp.Or(r.together(len(c.parts), func(i int) error {
		shard := c.parts[i].shard
		switch {
		case i == 0:
			return c.inPart(shard, func(session Session) error { return session.Decide(c.id) })
		case c.parts[i].changed == 0:
			return c.finish(i, true)
		}
		prepared[i] = true
		return c.inPart(shard, func(session Session) error { return session.Prepare(c.branch(shard)) })
	})...)
	commit := err == nil
	if failure := c.finish(0, commit); commit && failure != nil {
		// Only the log can tell whether it committed. Before MySQL 8.0.29 a prepared
		// branch is no one else's to finish while its session lasts.
		for _, p := range c.parts {
			c.sessions.drop(p.shard)
		}
		r.noteOutcome(c.id, decider, false)
		return failure
	}
	unfinished := cmp.Or(r.together(len(c.parts), func(i int) error {
		if !prepared[i] {
			return nil
		}
		return c.finish(i, commit)
	})...)
	r.noteOutcome(c.id, decider, unfinished == nil)
	return err
}

package shard

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/workload"
)

// detectInterval is how often the detector looks, and how long a statement must
// have run to be suspect.
const detectInterval = 20 * time.Millisecond

// activity is the statement that a conn waits for.
type activity struct {
	// statement is nil between statements. Serial tells it from the next.
	statement *scenarios.Statement
	serial    uint64
	shard     int
	since     time.Duration
	// spans means that its transaction has a part on another shard too.
	spans bool
	// changed is the rows that a rollback would lose.
	changed int64
	// victim is set once it has been chosen, and cancelling until the server has been told.
	victim, cancelling bool
}

// watch shows the detector the statement that is about to be sent.
func (c *conn) watch(s *scenarios.Statement, shard int) {
	now := activity{statement: s, shard: shard, since: c.router.Now(), spans: len(c.parts) > 1}
	for _, p := range c.parts {
		now.changed += p.changed
	}
	c.router.mu.Lock()
	defer c.router.mu.Unlock()
	now.serial = c.activity.serial + 1
	c.activity = now
}

// unwatch takes the statement's error, and makes it a deadlock if the detector chose it.
func (c *conn) unwatch(err error) error {
	const deadlockCode, pause = 1213, 200 * time.Microsecond
	r := c.router
	for {
		r.mu.Lock()
		c.activity.statement = nil
		was := c.activity
		r.mu.Unlock()
		// A cancellation that is still on its way would hit the next statement.
		if was.cancelling && r.SleepUntil(c.sessions.life, r.Now()+pause) == nil {
			continue
		}
		if !was.victim || workload.Is(err, workload.Disconnected) {
			return err
		}
		return &workload.ServerError{Kind: workload.Conflict, Code: deadlockCode, Message: "Deadlock found across shards; try restarting transaction"}
	}
}

// waiter is a conn in one of its statements.
type waiter struct {
	conn *conn
	activity
}

// graph says who waits for whom. It holds only those that wait, since no other can be in a cycle.
type graph struct {
	waiters []waiter
	// holders lists, for each waiter, those in its way on its own shard.
	holders [][]int
}

// detect breaks deadlocks across shards until the context ends.
func (r *Router) detect(ctx context.Context, s *sessions) {
	for r.SleepUntil(ctx, r.Now()+detectInterval) == nil {
		for r.breakOne(s) {
		}
	}
}

// breakOne reports whether it cancelled a statement.
func (r *Router) breakOne(s *sessions) bool {
	waiters, places := r.suspects()
	if waiters == nil {
		return false
	}
	cycle := r.readGraph(s, waiters, places).cycle()
	if cycle == nil {
		return false
	}
	// The shards were read at different moments, so the edges need not have stood
	// together. They did if all are seen again while no one's statement has ended.
	again := r.readGraph(s, waiters, places)
	var members []waiter
	for i, n := range cycle {
		if !slices.Contains(again.holders[n], cycle[(i+1)%len(cycle)]) {
			return false
		}
		members = append(members, waiters[n])
	}
	return r.cancelOne(s, members)
}

// place is a session on a shard.
type place struct{ shard, session int }

// suspects returns those in mid-statement and, for each of the router's sessions,
// which of them it belongs to, or -1. It returns none, and no server is asked,
// unless two that span shards are stuck: a cycle leaves a shard through one of
// them and comes back through another.
func (r *Router) suspects() ([]waiter, map[place]int) {
	now := r.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	var waiters []waiter
	stuck := 0
	for _, c := range r.conns {
		if a := c.activity; a.statement != nil && !a.victim {
			if waiters = append(waiters, waiter{c, a}); a.spans && now-a.since >= detectInterval {
				stuck++
			}
		}
	}
	if stuck < 2 {
		return nil, nil
	}
	places := map[place]int{}
	for _, c := range r.conns {
		i := slices.IndexFunc(waiters, func(w waiter) bool { return w.conn == c })
		for shard, id := range c.ids {
			places[place{shard, id}] = i
		}
	}
	return waiters, places
}

// readGraph merges the shards' waits. A shard that does not answer adds none.
func (r *Router) readGraph(s *sessions, waiters []waiter, places map[place]int) graph {
	waits := make([][]Wait, len(r.servers))
	errs := r.together(len(r.servers), func(shard int) error {
		if !slices.ContainsFunc(waiters, func(w waiter) bool { return w.shard == shard }) {
			return nil
		}
		return s.on(shard, func(session Session) (err error) {
			waits[shard], err = session.Waits()
			return err
		})
	})
	r.noteFailure(s, cmp.Or(errs...))
	g := graph{waiters: waiters, holders: make([][]int, len(waiters))}
	holders := map[place][]place{}
	for shard := range waits {
		for _, wait := range waits[shard] {
			from := place{shard, wait.Waiter}
			holders[from] = append(holders[from], place{shard, wait.Holder})
		}
	}
	for start, i := range places {
		if i < 0 || start.shard != waiters[i].shard {
			continue
		}
		// A session that bypasses the router, as an offload consumer does, passes the wait on.
		seen := map[place]bool{}
		for queue := slices.Clone(holders[start]); len(queue) > 0; queue = queue[1:] {
			if holder, ours := places[queue[0]]; ours && holder >= 0 {
				g.holders[i] = append(g.holders[i], holder)
			} else if !ours && !seen[queue[0]] {
				seen[queue[0]], queue = true, append(queue, holders[queue[0]]...)
			}
		}
	}
	return g
}

// cycle returns a cycle that crosses shards, or nil. One within a shard is its server's to break.
func (g graph) cycle() []int {
	for start, w := range g.waiters {
		if !w.spans {
			continue
		}
		// Breadth first, so that those who merely queue behind the cycle are not in it.
		parent := map[int]int{start: start}
		for queue := []int{start}; len(queue) > 0; queue = queue[1:] {
			n := queue[0]
			if g.waiters[n].shard != w.shard && slices.Contains(g.holders[n], start) {
				cycle := []int{n}
				for ; n != start; n = parent[n] {
					cycle = append(cycle, parent[n])
				}
				slices.Reverse(cycle)
				return cycle
			}
			for _, holder := range g.holders[n] {
				if _, seen := parent[holder]; !seen {
					parent[holder], queue = n, append(queue, holder)
				}
			}
		}
	}
	return nil
}

// cancelOne takes the member that has changed least, as InnoDB does, and of
// equals the one that closed the cycle.
func (r *Router) cancelOne(s *sessions, cycle []waiter) bool {
	victim := slices.MinFunc(cycle, func(a, b waiter) int { return cmp.Or(cmp.Compare(a.changed, b.changed), cmp.Compare(b.since, a.since)) })
	r.mu.Lock()
	if slices.ContainsFunc(cycle, func(w waiter) bool { return w.conn.activity != w.activity }) {
		r.mu.Unlock()
		return false
	}
	victim.conn.activity.victim, victim.conn.activity.cancelling = true, true
	id := victim.conn.ids[victim.shard]
	r.mu.Unlock()

	err := s.on(victim.shard, func(session Session) error { return session.Cancel(id) })
	if r.noteFailure(s, err); err == nil {
		r.noteDeadlock(cycle, victim)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	victim.conn.activity.victim, victim.conn.activity.cancelling = err == nil, false
	return err == nil
}

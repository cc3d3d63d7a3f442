package shard

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/contend-lab/contend/results"
)

// operation is a kind of work that is counted and timed.
type operation int

const (
	pruned operation = iota
	scattered
	onePhase
	twoPhase
	operations
)

// meter is what the router did in the measured window, by when it ended.
type meter struct {
	closed bool
	counts [operations]int64
	times  [operations]time.Duration
	// sent counts the statements that each shard was given.
	sent      map[int]int64
	deadlocks []results.DeadlockGroup
	// longest is the longest that a deadlock stood.
	longest   time.Duration
	recovered int64
	// blind is the first failure of the detector's own statements.
	blind error
}

// Begin opens the measured window. Without it, all since New is measured.
func (r *Router) Begin() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.meter = meter{}
}

// End closes the measured window.
func (r *Router) End() { r.note(func(m *meter) { m.closed = true }) }

func (r *Router) note(change func(*meter)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.meter.closed {
		change(&r.meter)
	}
}

func (m *meter) add(kind operation, took time.Duration) {
	m.counts[kind]++
	m.times[kind] += took
}

func (r *Router) noteCommit(kind operation, began time.Duration) {
	took := r.Now() - began
	r.note(func(m *meter) { m.add(kind, took) })
}

func (r *Router) noteStatement(shards []int, began time.Duration) {
	kind, took := pruned, r.Now()-began
	if len(shards) > 1 {
		kind = scattered
	}
	r.note(func(m *meter) {
		if m.add(kind, took); m.sent == nil {
			m.sent = map[int]int64{}
		}
		for _, shard := range shards {
			m.sent[shard]++
		}
	})
}

func (r *Router) noteFailure(s *sessions, err error) {
	if err != nil && s.life.Err() == nil {
		r.note(func(m *meter) { m.blind = cmp.Or(m.blind, err) })
	}
}

func (r *Router) noteDeadlock(cycle []waiter, victim waiter) {
	closed := slices.MaxFunc(cycle, func(a, b waiter) int { return cmp.Compare(a.since, b.since) }).since
	now := r.Now()
	// The same cycle must read the same from whichever member it was found.
	var steps []string
	first := 0
	for i := range cycle {
		var turned []string
		for _, w := range slices.Concat(cycle[i:], cycle[:i]) {
			turned = append(turned, w.statement.Label)
		}
		if i == 0 || slices.Compare(turned, steps) < 0 {
			steps, first = turned, i
		}
	}
	group := results.DeadlockGroup{
		Signature: "across shards: " + strings.Join(steps, ", "), Count: 1,
		Pattern: "A cycle across shards, which no one server can see",
		Cures:   []string{"Take the locks in one order, such as by key, in every transaction that spans shards."},
	}
	for _, w := range slices.Concat(cycle[first:], cycle[:first]) {
		party := results.Party{Step: w.statement.Label, SQL: strings.Join(strings.Fields(strings.Join(w.statement.Parts, "?")), " ")}
		if w.conn == victim.conn {
			party.Victim = 1
		}
		group.Cycle = append(group.Cycle, party)
	}
	r.note(func(m *meter) {
		m.deadlocks, m.longest = results.AddDeadlocks(m.deadlocks, group), max(m.longest, now-closed)
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	r.broken = append(r.broken, now)
}

// Broken gives the times at which the detector broke a deadlock, in the window or not.
func (r *Router) Broken() []time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.broken)
}

// Deadlocks lists those that the detector broke in the window. The error, if
// any, kept it from seeing or breaking others.
func (r *Router) Deadlocks() ([]results.DeadlockGroup, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return results.AddDeadlocks(nil, r.meter.deadlocks...), r.meter.blind
}

// Metrics gives the window's shards.* metrics.
func (r *Router) Metrics() results.Metrics {
	r.mu.Lock()
	defer r.mu.Unlock()
	m := &r.meter
	out := results.Metrics{"shards.count": float64(len(r.servers)), "shards.recovered_transactions": float64(m.recovered)}
	for kind, names := range [operations][2]string{
		pruned:    {"pruned_statements", "pruned_ms"},
		scattered: {"scattered_statements", "scattered_ms"},
		onePhase:  {"one_phase_commits", "one_phase_ms"},
		twoPhase:  {"two_phase_commits", "two_phase_ms"},
	} {
		if out["shards."+names[0]] = float64(m.counts[kind]); m.counts[kind] > 0 {
			out["shards."+names[1]] = results.Milliseconds(m.times[kind]) / float64(m.counts[kind])
		}
	}
	var most, all int64
	for _, sent := range m.sent {
		most, all = max(most, sent), all+sent
	}
	if all > 0 {
		out["shards.skew"] = float64(most) * float64(len(r.servers)) / float64(all)
	}
	// Without the detector nothing counts them: they end as lock timeouts.
	if r.shards.Detector {
		out["shards.global_deadlocks"] = 0
	}
	for _, group := range m.deadlocks {
		out["shards.global_deadlocks"] += float64(group.Count)
		out["shards.deadlock_break_ms"] = results.Milliseconds(m.longest)
	}
	return out
}

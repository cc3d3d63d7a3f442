package workload

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/scenarios"
)

// errShed is the answer to work that could not meet its timeout.
var errShed = errors.New("shed")

// admission lets whole transactions into a fixed number of slots. Admitting
// statements instead would let work that holds locks queue behind work that
// waits for them.
//
// Service is the time that slots are held. A free slot goes to the waiting level
// that has had the least service for its shares.
type admission struct {
	clock  Clock
	levels []*level
	// Work that is due from opens, and before closes, is reported.
	opens, closes time.Duration

	mu   sync.Mutex
	free int
	// accrued is the time up to which service is counted.
	accrued time.Duration
}

// level is the state of one service level.
type level struct {
	*scenarios.Level
	queue   []*ticket
	running int
	// used is its service in seconds for each share, less what it was forgiven.
	used float64
	// typical follows the median time that its work holds a slot.
	typical time.Duration

	service              time.Duration
	admitted, shed, late int64
	waits                *results.Histogram
}

// ticket is one piece of work, waiting or admitted.
type ticket struct {
	level      *level
	due, began time.Duration
	granted    bool
	bell       bell
}

func newAdmission(clock Clock, plan *scenarios.Plan) *admission {
	a := &admission{clock: clock, free: plan.Admission.Slots, closes: never}
	if _, a.opens = Timeline(plan.Spec); plan.Job == nil {
		a.closes = a.opens + plan.Spec.Traffic.Duration.Get()
	}
	for _, l := range plan.Admission.Levels {
		a.levels = append(a.levels, &level{Level: l, waits: results.NewHistogram(2)})
	}
	return a
}

func (a *admission) levelOf(l *scenarios.Level) *level {
	return a.levels[slices.IndexFunc(a.levels, func(other *level) bool { return other.Level == l })]
}

// enter waits for a slot. Its error is errShed, or the context's.
func (a *admission) enter(ctx context.Context, l *level, due time.Duration) (*ticket, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	t, now := &ticket{level: l, due: due}, a.accrue()
	lastChance := never
	if timeout := l.Timeout.Get(); timeout > 0 && l.Interactive() {
		// The bound keeps a slow spell from shedding all, and so from ever being seen to end.
		lastChance = due + timeout - min(l.typical, timeout/2)
	}
	var err error
	if asked := now; now <= lastChance {
		a.join(t)
		for a.grant(now); !t.granted && err == nil && now < lastChance; now = a.clock.Now() {
			err = t.bell.wait(ctx, a.clock, &a.mu, lastChance)
		}
		if t.granted {
			if a.reported(due) {
				l.admitted++
				l.waits.Record(t.began - asked)
			}
			return t, nil
		}
		l.queue = slices.DeleteFunc(l.queue, func(other *ticket) bool { return other == t })
	}
	if err != nil {
		return nil, err
	}
	if a.reported(due) {
		l.shed++
	}
	return nil, errShed
}

// maxCredit is the most service that a level may save up while it asks for less
// than its share. Some is needed: a worker is away for a moment between batches.
const maxCredit = 100 * time.Millisecond

func (a *admission) join(t *ticket) {
	l, ahead := t.level, math.Inf(-1)
	for _, other := range a.levels {
		ahead = max(ahead, other.used-other.longest()/float64(other.Shares))
	}
	if len(l.queue) == 0 {
		l.used = max(l.used, ahead-maxCredit.Seconds()/float64(l.Shares))
	}
	l.queue = append(l.queue, t)
}

// longest is about how far one grant can put the level ahead of its share, in seconds.
func (l *level) longest() float64 { return l.typical.Seconds() }

// grant gives away the free slots.
func (a *admission) grant(now time.Duration) {
	for a.free > 0 {
		var next *level
		for _, l := range a.levels {
			if len(l.queue) > 0 && (l.Concurrency == 0 || l.running < l.Concurrency) && (next == nil || l.claim(now) < next.claim(now)) {
				next = l
			}
		}
		if next == nil {
			return
		}
		t := next.queue[0]
		next.queue = slices.Delete(next.queue, 0, 1)
		a.free, next.running = a.free-1, next.running+1
		t.granted, t.began = true, now
		t.bell.ring()
	}
}

// claim is least for the level that goes next. What it holds now counts as used
// already, or a level with long work would take every slot before paying for one.
func (l *level) claim(now time.Duration) float64 {
	if timeout := l.Timeout.Get(); timeout > 0 && !l.Interactive() && now-l.queue[0].due >= timeout {
		return math.Inf(-1)
	}
	return l.used + float64(l.running)*l.typical.Seconds()/float64(l.Shares)
}

func (a *admission) leave(t *ticket) {
	a.mu.Lock()
	defer a.mu.Unlock()
	l, now := t.level, a.accrue()
	a.free, l.running = a.free+1, l.running-1
	if took := now - t.began; l.typical == 0 {
		l.typical = took
	} else if took > l.typical {
		l.typical += l.typical/32 + 1
	} else {
		l.typical -= l.typical / 32
	}
	if timeout := l.Timeout.Get(); timeout > 0 && now-t.due > timeout && a.reported(t.due) {
		l.late++
	}
	a.grant(now)
}

// accrue counts the service up to now, and returns that time.
func (a *admission) accrue() time.Duration {
	now := max(a.clock.Now(), a.accrued)
	inWindow := max(min(now, a.closes)-max(a.accrued, a.opens), 0)
	for _, l := range a.levels {
		l.used += float64(l.running) * (now - a.accrued).Seconds() / float64(l.Shares)
		l.service += time.Duration(l.running) * inWindow
	}
	a.accrued = now
	return now
}

func (a *admission) reported(due time.Duration) bool { return due >= a.opens && due < a.closes }

func (a *admission) close(end time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closes = min(a.closes, end)
}

func (a *admission) report(m results.Metrics) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, l := range a.levels {
		prefix := "admission." + l.Name + "."
		m[prefix+"service_seconds"], m[prefix+"admitted"] = l.service.Seconds(), float64(l.admitted)
		m[prefix+"shed"], m[prefix+"late"] = float64(l.shed), float64(l.late)
		if l.waits.Count() > 0 {
			m[prefix+"wait_p99_ms"] = results.Milliseconds(l.waits.Quantile(0.99))
		}
	}
}

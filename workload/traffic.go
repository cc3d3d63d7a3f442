package workload

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/scenarios/expression"
)

// Traffic sends the live requests of one trial.
//
// There is no queue in memory. A free connection takes the next request from
// the schedule and waits until it is due, so a backlog of any length is only
// the schedule's distance from the clock.
type Traffic struct {
	env  Env
	plan *scenarios.Plan
	seed uint64
	// pools take requests under mu.
	pools []*pool
	waits []func()
	cures *Cures

	// running ends the requests in flight, and with them the connections.
	running context.Context
	abort   context.CancelCauseFunc
	// arriving ends the waits for requests that are not due yet.
	arriving context.Context
	stop     context.CancelFunc

	mu sync.Mutex
	// busy is the number of connections that have not run out of requests.
	busy     int
	recorder *Recorder
}

// request is one arrival.
type request struct {
	number      uint64
	due         time.Duration
	transaction int
}

// The random streams of the generator itself.
const (
	mixStream expression.Stream = iota + 2
	thinkStream
)

// Timeline gives the times at which a trial's first windows begin.
func Timeline(spec scenarios.Spec) (baseline, trigger time.Duration) {
	trigger = max(spec.Snapshot.Age, spec.Traffic.Warmup+spec.Traffic.Baseline).Get()
	if spec.Job == nil {
		trigger = (spec.Traffic.Warmup + spec.Traffic.Baseline).Get()
	}
	return trigger - spec.Traffic.Baseline.Get(), trigger
}

// NewTraffic opens the connections. Each round has its own arrivals and
// arguments, which are the same for every variant.
func NewTraffic(ctx context.Context, env Env, plan *scenarios.Plan, round int) (*Traffic, error) {
	t := &Traffic{env: env, plan: plan, seed: expression.Mix(plan.Spec.Seed, uint64(round)), recorder: newRecorder(plan), cures: newCures(env, plan)}
	t.running, t.abort = context.WithCancelCause(ctx)
	t.arriving, t.stop = context.WithCancel(t.running)
	t.pools = newPools(plan, t.seed)
	// Not under running: what was buffered is flushed after the requests have ended.
	if err := t.cures.connect(ctx); err != nil {
		t.Close()
		return nil, err
	}
	for _, p := range t.pools {
		for range plan.Spec.Traffic.Connections {
			s, err := newSession(atLevel(t.running, p.level), env, plan, t.seed)
			if err != nil {
				t.Close()
				return nil, err
			}
			s.tally.selects, s.behind = []time.Duration{}, t.cures.behind
			p.sessions = append(p.sessions, s)
		}
	}
	return t, nil
}

// Start begins to send. The environment's clock should stand near zero.
func (t *Traffic) Start() {
	t.cures.start()
	t.busy = len(t.pools) * t.plan.Spec.Traffic.Connections
	for _, p := range t.pools {
		for _, s := range p.sessions {
			t.waits = append(t.waits, t.env.Spawn(func() { t.serve(p, s) }))
		}
	}
}

// Cures is what the job and the analytics of the same trial must go through.
func (t *Traffic) Cures() *Cures { return t.cures }

// Failed is a context that ends, with the reason as its cause, if the traffic
// cannot go on: a mistake in the scenario, or a full disk.
func (t *Traffic) Failed() context.Context { return t.running }

// EndMeasured closes the measured window now, and returns that time.
func (t *Traffic) EndMeasured() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.recorder.starts[Drain] = min(t.recorder.starts[Drain], t.env.Now())
	t.cures.endMeasured(t.recorder.starts[Drain])
	return t.recorder.starts[Drain]
}

// Finish ends the arrivals now, gives the requests already due some time to
// complete, counts the rest as unfinished, and flushes what was written behind.
func (t *Traffic) Finish(grace time.Duration) (*Recorder, error) {
	t.mu.Lock()
	now := t.env.Now()
	t.recorder.end(now)
	t.mu.Unlock()
	t.stop()
	for t.working() && t.env.Now() < now+grace {
		if t.env.SleepUntil(t.running, t.env.Now()+2*time.Millisecond) != nil {
			break
		}
	}
	t.cures.seal(t.running)
	err := context.Cause(t.running)
	t.halt()
	defer t.cures.close()
	halted := t.env.Now()
	if err == nil {
		err = t.cures.finish()
	}
	if err != nil {
		return nil, err
	}
	scope := t.plan.NewScope(t.seed)
	for _, p := range t.pools {
		for p.arrivals != nil {
			r, ok := t.take(p, scope, nil)
			if !ok {
				break
			}
			t.recorder.record(&sample{request: r, outcome: unfinished, finished: halted})
		}
	}
	t.recorder.timeline.flush()
	return t.recorder, nil
}

func (t *Traffic) working() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.busy > 0
}

// Close ends the traffic at once.
func (t *Traffic) Close() {
	t.halt()
	t.cures.close()
}

// halt ends the requests.
func (t *Traffic) halt() {
	if !t.working() {
		for _, p := range t.pools {
			for _, s := range p.sessions {
				s.close()
			}
		}
	}
	t.abort(nil)
	for _, wait := range t.waits {
		wait()
	}
	t.waits = nil
}

// take records a connection's last request, if any, and gives it the next.
func (t *Traffic) take(p *pool, scope *expression.Scope, last *sample) (request, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if last != nil {
		t.recorder.record(last)
	}
	r, now := p.next(scope, t.recorder.starts[windows]), t.env.Now()
	if p.arrivals == nil {
		if r.due = max(now, 0); t.plan.Spec.Traffic.Think > 0 {
			r.due += time.Duration(scope.Random(thinkStream).ExpFloat64() * float64(t.plan.Spec.Traffic.Think))
		}
	}
	// A pool that is behind has requests to come that were due long ago.
	for _, other := range t.pools {
		now = min(now, other.reached)
	}
	return r, t.recorder.expect(r.due, now)
}

// serve is the life of one connection.
func (t *Traffic) serve(p *pool, s *session) {
	var last *sample
	defer func() {
		s.close()
		t.mu.Lock()
		defer t.mu.Unlock()
		if last != nil {
			t.recorder.record(last)
		}
		t.busy--
	}()
	var current sample
	u := new(unit)
	// free is when this connection would have been free had the generator never
	// been late. Measuring lag against it charges one late wake-up to every
	// request that it held back, and none of the server's slowness.
	var free time.Duration
	for t.running.Err() == nil {
		r, ok := t.take(p, s.scope, last)
		if last = nil; !ok {
			return
		}
		now := t.env.Now()
		free += now - current.started
		if r.due > now {
			if t.env.SleepUntil(t.arriving, r.due) != nil && !t.dueBeforeEnd(r) {
				return
			}
			now = t.env.Now()
		}
		free = max(min(free, now), r.due)
		current = sample{request: r, started: now, lag: max(now-free, 0)}
		t.send(s, u, &current)
		last = &current
	}
}

func (t *Traffic) dueBeforeEnd(r request) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return r.due < t.recorder.starts[windows] && t.running.Err() == nil
}

// send runs one request and fills in its sample.
func (t *Traffic) send(s *session, u *unit, out *sample) {
	var seat *ticket
	err := errShed
	if timeout := t.plan.Spec.Traffic.Timeout.Get(); timeout == 0 || out.started-out.due <= timeout {
		seat, err = t.cures.admit(t.running, out.request)
	}
	defer t.cures.done(out, seat)
	if err != nil {
		if out.outcome, out.finished = unfinished, t.env.Now(); errors.Is(err, errShed) {
			out.outcome = shed
		}
		return
	}
	u.request(t.plan.Transactions[out.transaction], out.number)
	err = s.perform(t.running, u)
	out.finished, out.sent = t.env.Now(), true
	out.retries, out.selects = s.tally.retries, s.tally.selects
	if err == nil {
		return
	}
	step, atStep := errors.AsType[*StepError](err)
	switch {
	case atStep && step.InDoubt:
		out.outcome, out.err = unknown, step
	case t.running.Err() != nil:
		out.outcome = unfinished
	case !atStep || Is(err, OutOfSpace):
		out.outcome = failed
		t.abort(err)
	default:
		out.outcome, out.err = failed, step
	}
}

package predict

import (
	"context"
	"time"

	"github.com/contend-lab/contend/results"
)

// replica is a server of the primary's shape that applies its commits in order, in one thread.
type replica struct {
	*server
	// relay holds the commits that it has yet to apply.
	relay []change
	// began is when the measured window did, and usedBefore the CPU time until then.
	began, usedBefore time.Duration
	// worst is the longest lag in the window, and last the lag at its end.
	worst, last time.Duration
}

// change is a commit, with the CPU time that the primary spent on writing it.
type change struct {
	at      time.Duration
	seconds float64
}

func (r *replica) receive(seconds float64) {
	if r.relay = append(r.relay, change{r.Now(), seconds}); len(r.relay) == 1 {
		r.Spawn(r.apply)
	}
}

func (r *replica) apply() {
	for len(r.relay) > 0 && !r.over {
		r.cpu.Use(duration(r.relay[0].seconds * r.ReplicaCPU))
		r.worst, r.relay = max(r.worst, r.lag()), r.relay[1:]
	}
}

// lag is the age of the oldest change that it has not applied.
func (r *replica) lag() time.Duration {
	if len(r.relay) == 0 {
		return 0
	}
	return r.Now() - r.relay[0].at
}

// catchUp waits, for at most a time, until all that the primary has now is applied.
func (r *replica) catchUp(ctx context.Context, patience time.Duration) bool {
	goal := r.Now()
	for pause := time.Millisecond; len(r.relay) > 0 && r.relay[0].at <= goal; pause = min(2*pause, 20*time.Millisecond) {
		if r.Now() >= goal+patience || r.SleepUntil(ctx, r.Now()+pause) != nil {
			return false
		}
	}
	return true
}

func (r *replica) begin() { r.began, r.usedBefore, r.worst = r.Now(), r.cpu.Used(), 0 }

// end lets it catch up, and charges all that it has used since the window began.
func (r *replica) end(ctx context.Context, m results.Metrics) {
	ended, drain := r.Now(), r.plan.Spec.Traffic.Drain.Get()
	if r.last = r.lag(); r.catchUp(ctx, drain) {
		m["replica.catch_up_seconds"] = (r.Now() - ended).Seconds()
	} else {
		r.warn("The replica had not caught up %v after the job, so its lag and cost are lower bounds; raise traffic.drain.", drain)
	}
	m["replica.seconds"], m["replica.cpu_seconds"] = (r.Now() - r.began).Seconds(), (r.cpu.Used() - r.usedBefore).Seconds()
	m["replica.lag_seconds"] = max(r.worst, r.lag()).Seconds()
}

// fallsBehind reports whether the lag, with nothing to limit it, grew to a good part of a window's length.
func (r *replica) fallsBehind(seconds float64) bool {
	return r.plan.Job.Yield.MaxLag == 0 && r.last.Seconds() > 0.02*seconds
}

package workload

import (
	"fmt"
	"math"
	"time"

	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/scenarios"
)

// controller holds the traffic's p99 by moving one number, the job's budget of
// keys in flight. A few dozen requests say little of a p99 but are enough to
// count, so it counts those over the target: more than one in a hundred halves
// the budget at once, and a round with few raises it.
type controller struct {
	spec      scenarios.AdaptiveSpec
	job       *scenarios.Job
	divisible bool
	// quiet holds the latencies of the requests due between the two times, and of those
	// beside which the job was all but idle: a short baseline may have been lucky, and a
	// target that the traffic misses on its own would hold the job at a crawl for nothing.
	// It may also have been unlucky, so alternate seconds go into two halves, and the better counts.
	quiet             [2]*results.Histogram
	baseline, trigger time.Duration

	// target is 0 until the first batch.
	target time.Duration
	budget float64
	// climbing holds until the first round with a slow request, and doubles the budget each round.
	climbing bool
	// The round counts the requests due since it began; earlier ones met another budget.
	round          time.Duration
	requests, slow int
	// rested is when the pause after the last batch ends.
	rested time.Duration
	// took holds the times of the last two batches.
	took [2]time.Duration

	changes, batches, keys int
	sizes                  []results.Point
}

const (
	// A round has at least roundRequests and lasts at least shortestRound, or else lasts longestRound.
	roundRequests = 100
	shortestRound = 100 * time.Millisecond
	longestRound  = 2 * time.Second
	// With these steps the budget rests where about 0.7% of the requests are slow.
	raise, lower = 1.25, 0.5
	// At or below quietDuty the job is all but idle.
	quietDuty = 0.15
	// settling passes after a slow-down before the next round, so that one stall counts once.
	settling = 50 * time.Millisecond
)

func newController(plan *scenarios.Plan) *controller {
	c := &controller{spec: *plan.Job.Yield.Adaptive, job: plan.Job, divisible: plan.Job.Divisible(), climbing: true}
	c.quiet = [2]*results.Histogram{results.NewHistogram(2), results.NewHistogram(2)}
	c.baseline, c.trigger = Timeline(plan.Spec)
	c.budget = c.bounded(float64(min(c.spec.MinBatch, c.job.Batch)))
	return c
}

// bounded keeps a budget between the least duty and all workers at full size.
func (c *controller) bounded(budget float64) float64 {
	batch := float64(c.job.Batch)
	return max(batch*c.spec.MinDuty*c.spec.MinDuty, min(budget, batch*float64(c.job.Workers)))
}

// setting spends the budget. Above one batch it buys workers. Below, one worker
// takes smaller batches, which delay a request less, and rests between them, so
// that fewer requests meet one.
func (c *controller) setting() (workers, size int, duty float64) {
	batches := c.budget / float64(c.job.Batch)
	workers, size = int(math.Ceil(batches)), c.job.Batch
	if c.divisible {
		size = min(size, max(c.spec.MinBatch, int(math.Round(c.budget/float64(workers)))))
	}
	return workers, size, math.Sqrt(min(batches, 1))
}

func (c *controller) holdUntil(running int) time.Duration {
	if workers, _, _ := c.setting(); running >= workers {
		return never
	}
	return c.rested
}

// allow cuts a batch to size. The first batch fixes the target.
func (c *controller) allow(keys int, now time.Duration, log *decisions) int {
	if keys == 0 {
		return 0
	}
	if c.target == 0 {
		c.begin(now, log)
	}
	if _, size, _ := c.setting(); c.divisible {
		keys = min(keys, size)
	}
	c.batches, c.keys = c.batches+1, c.keys+keys
	return keys
}

func (c *controller) begin(now time.Duration, log *decisions) {
	reason := "the target is a p99 of "
	if c.target = c.spec.P99.Get(); c.target > 0 {
		reason += results.Number(results.Milliseconds(c.target)) + " ms"
	} else if c.aim(); c.target == never {
		reason = "the quiet window had no request, so there is no target yet; set job.adaptive.p99"
	} else {
		reason += fmt.Sprintf("%s ms, %s times the quiet window's", results.Number(results.Milliseconds(c.target)), results.Number(c.spec.Factor))
	}
	if !c.divisible {
		reason += "; batches stay whole, because the steps use :batch or are staged"
	}
	c.round = now
	c.note(now, "start", reason, log)
}

// aim sets the target from the quiet requests so far, unless the scenario gives it.
func (c *controller) aim() {
	if c.spec.P99 > 0 {
		return
	}
	c.target = never
	for _, half := range c.quiet {
		if half.Count() > 0 && 4*half.Count() >= c.quiet[0].Count()+c.quiet[1].Count() {
			c.target = min(c.target, max(time.Duration(float64(half.Quantile(0.99))*c.spec.Factor), 1))
		}
	}
}

func (c *controller) worked(keys int, began, now time.Duration) {
	if keys > 0 {
		_, _, duty := c.setting()
		c.took = [2]time.Duration{c.took[1], now - began}
		c.rested = now + time.Duration(float64(now-began)*(1-duty)/duty)
	}
}

// learn adds a request that committed to the quiet ones, if it was one.
func (c *controller) learn(due, latency time.Duration) {
	if due >= c.trigger {
		batch := min(c.took[0], c.took[1])
		if _, _, duty := c.setting(); duty > quietDuty || batch >= c.target {
			return
		}
		// What one batch can have added must not raise the target, or that would feed on itself.
		latency = max(latency-batch, min(latency, time.Duration(float64(c.target)/c.spec.Factor)))
	}
	if due >= c.baseline {
		c.quiet[due/time.Second%2].Record(latency)
	}
}

// observe counts a request, and reports whether the budget rose.
func (c *controller) observe(s *sample, active bool, log *decisions) bool {
	latency := s.finished - s.due
	if s.outcome == committed {
		c.learn(s.due, latency)
	}
	if c.target == 0 || s.due < c.round {
		return false
	}
	// While the job is paused, or once it is done, the traffic says nothing of it.
	if !active {
		c.round, c.requests, c.slow = s.finished, 0, 0
		return false
	}
	if c.requests++; s.outcome != committed || latency > c.target {
		c.slow++
	}
	age := s.finished - c.round
	var factor float64
	switch {
	case c.slow >= 2 && c.slow*100 > c.requests:
		factor = lower
	case age < longestRound && (c.requests < roundRequests || age < shortestRound):
		return false
	case c.slow*200 >= c.requests:
		factor = 1
	case c.climbing:
		factor = 2
	default:
		factor = raise
	}
	c.climbing = c.climbing && c.slow == 0
	if budget := c.bounded(c.budget * factor); budget != c.budget {
		c.budget, c.changes = budget, c.changes+1
		action := map[bool]string{true: "speed up", false: "slow down"}[factor > 1]
		c.note(s.finished, action, fmt.Sprintf("%d of the last %d requests missed the target of %s ms",
			c.slow, c.requests, results.Number(results.Milliseconds(c.target))), log)
	}
	c.aim()
	if c.round, c.requests, c.slow = s.finished, 0, 0; factor < 1 {
		c.round += settling
	}
	return factor > 1
}

func (c *controller) note(now time.Duration, action, reason string, log *decisions) {
	workers, size, duty := c.setting()
	log.add(now, fmt.Sprintf("%s: %d × %d keys, working %.0f%% of the time", action, workers, size, 100*duty), reason)
	if len(c.sizes) < 10*maxDecisions {
		c.sizes = append(c.sizes, results.Point{now.Seconds(), float64(size)})
	}
}

func (c *controller) report(trial *results.Trial) {
	if c.target == 0 {
		return
	}
	if c.target != never {
		trial.Metrics["adaptive.target_ms"] = results.Milliseconds(c.target)
	}
	trial.Metrics["adaptive.changes"] = float64(c.changes)
	trial.Metrics["adaptive.batch_mean"] = float64(c.keys) / float64(c.batches)
	trial.Series[results.SeriesBatchSize] = c.sizes
}

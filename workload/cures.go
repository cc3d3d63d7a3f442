package workload

import (
	"context"
	"time"

	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/scenarios/expression"
)

// Cures is what the traffic, the job and the analytics of one trial share in
// order to keep out of one another's way. The Traffic makes it.
type Cures struct {
	// Throttle is the job's gate, or nil without a job.
	Throttle *Throttle

	env  Env
	plan *scenarios.Plan
	// admission is nil without service levels. levels follows the plan's transactions.
	admission *admission
	levels    []*level
	// behind is nil unless writes are buffered.
	behind *writeBehind
}

func newCures(env Env, plan *scenarios.Plan) *Cures {
	c := &Cures{env: env, plan: plan}
	if plan.Admission != nil {
		c.admission = newAdmission(env, plan)
		for _, l := range plan.Admission.Transactions {
			c.levels = append(c.levels, c.admission.levelOf(l))
		}
	}
	if plan.Job == nil {
		return c
	}
	c.Throttle = NewThrottle(env, plan)
	if plan.Job.Yield.Adaptive != nil {
		c.Throttle.controller = newController(plan)
	}
	if c.admission != nil {
		c.Throttle.admission, c.Throttle.level = c.admission, c.admission.levelOf(plan.Admission.Job)
	}
	return c
}

// connect opens the cures' own connections, which break when the context ends.
func (c *Cures) connect(ctx context.Context) (err error) {
	if c.plan.Spec.Traffic.WriteBehind != nil {
		c.behind, err = newWriteBehind(ctx, c.env, c.plan)
	}
	return err
}

func (c *Cures) start() {
	if c.behind != nil {
		c.behind.start()
	}
}

// seal comes before the requests that are still under way are cut short.
func (c *Cures) seal(ctx context.Context) {
	if c.behind != nil {
		c.behind.seal(ctx)
	}
}

// finish follows the last request, and leaves the data ready for the audit.
func (c *Cures) finish() error {
	if c.behind == nil {
		return nil
	}
	return c.behind.finish()
}

func (c *Cures) close() {
	if c.behind != nil {
		c.behind.close()
	}
}

// admit waits until a request may be sent. Its error is errShed, or the context's.
func (c *Cures) admit(ctx context.Context, r request) (*ticket, error) {
	if c.admission == nil {
		return nil, nil
	}
	return c.admission.enter(ctx, c.levels[r.transaction], r.due)
}

// done is told of every request that a connection took, with its ticket if it got one.
func (c *Cures) done(s *sample, seat *ticket) {
	if seat != nil {
		c.admission.leave(seat)
	}
	if c.Throttle != nil && c.Throttle.controller != nil {
		c.Throttle.observe(s)
	}
}

// endMeasured is told when the measured window closes.
func (c *Cures) endMeasured(end time.Duration) {
	if c.admission != nil {
		c.admission.close(end)
	}
}

// Admitted makes a source of analytical answers on the primary wait for its service level.
func (c *Cures) Admitted(ctx context.Context, source Source) Source {
	if c.admission == nil {
		return source
	}
	l := c.admission.levelOf(c.plan.Admission.Analytics)
	return func(q *scenarios.Query, scope *expression.Scope) (Answer, error) {
		seat, err := c.admission.enter(ctx, l, c.env.Now())
		if err != nil {
			return Answer{}, err
		}
		defer c.admission.leave(seat)
		return source(q, scope)
	}
}

// Report adds the evidence that the cures acted. It follows the traffic's Finish.
func (c *Cures) Report(trial *results.Trial) {
	if c.admission != nil {
		c.admission.report(trial.Metrics)
	}
	if c.Throttle != nil {
		c.Throttle.report(trial)
	}
	if c.behind != nil {
		c.behind.report(trial.Metrics)
	}
}

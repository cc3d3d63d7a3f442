package workload

import (
	"context"
	"sync"
	"time"

	"github.com/contend-lab/contend/scenarios"
)

// Pacer spaces the starts of a job's batches, whichever worker takes them. Time
// that the job lost is not made up for with a burst.
type Pacer struct {
	job *scenarios.Job

	mu sync.Mutex
	// last is when the latest batch may start, and next when the one after it may.
	last, next time.Duration
	held       time.Duration
}

// NewPacer returns a pacer for one run of the job. Without a pace it never waits.
func NewPacer(job *scenarios.Job) *Pacer { return &Pacer{job: job} }

// Wait returns when the batch may start.
func (p *Pacer) Wait(ctx context.Context, clock Clock, batch Batch) error {
	if p.job.Pace == 0 {
		return nil
	}
	gap := time.Duration(min(float64(len(batch.Keys(p.job)))/p.job.Pace*1e9, float64(never/1024)))
	p.mu.Lock()
	now := clock.Now()
	start := max(now, p.next)
	p.held += start - max(now, p.last)
	p.last, p.next = start, start+gap
	p.mu.Unlock()
	return clock.SleepUntil(ctx, start)
}

// Held is the time during which a batch was ready and the pace held it back.
func (p *Pacer) Held() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.held
}

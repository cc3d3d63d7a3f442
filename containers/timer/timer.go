// Package timer sleeps to within some microseconds.
package timer

import (
	"context"
	"time"
)

// SleepUntil returns at that time, or with the context's error once it ends.
// Any number of goroutines may sleep on one Pool, whose zero value is ready.
func (p *Pool) SleepUntil(ctx context.Context, t time.Time) error {
	for wait := time.Until(t); wait > 0; wait = time.Until(t) {
		if err := p.sleep(ctx, wait); err != nil {
			return err
		}
	}
	return ctx.Err()
}

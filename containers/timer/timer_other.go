//go:build !linux

package timer

import (
	"context"
	"time"
)

// Pool sleeps on the runtime's timers. Their lateness shows as the generator's lag.
type Pool struct{}

func (*Pool) sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close does nothing.
func (*Pool) Close() {}

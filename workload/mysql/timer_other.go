//go:build !linux

package mysql

import (
	"context"
	"time"
)

// timers sleeps on the runtime's timers. Their lateness shows as the generator's lag.
type timers struct{}

func (*timers) sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (*timers) close() {}

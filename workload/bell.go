package workload

import (
	"context"
	"slices"
	"sync"
	"time"
)

// bell is a condition variable in an environment's time. Its user's mutex guards it.
type bell struct{ waiting []*context.CancelFunc }

// wait lets go of the mutex until a ring, the time, or the end of the context.
func (b *bell) wait(ctx context.Context, clock Clock, mu *sync.Mutex, until time.Duration) error {
	sleep, wake := context.WithCancel(ctx)
	defer wake()
	b.waiting = append(b.waiting, &wake)
	mu.Unlock()
	err := clock.SleepUntil(sleep, until)
	mu.Lock()
	b.waiting = slices.DeleteFunc(b.waiting, func(other *context.CancelFunc) bool { return other == &wake })
	if sleep.Err() != nil {
		return ctx.Err()
	}
	return err
}

// ring wakes all that wait.
func (b *bell) ring() {
	for _, wake := range b.waiting {
		(*wake)()
	}
}

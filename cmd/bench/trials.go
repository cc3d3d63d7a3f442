package main

import (
	"context"
	"errors"
	"fmt"
)

// hollow gives the arguments for trials of points-expiry that do next to nothing on its data.
func hollow(args ...string) []string {
	for _, set := range []string{"job=null", "invariants=null", "slo=null", "traffic.rate=max", "traffic.think=1s", "traffic.warmup=0s", "traffic.baseline=100ms", "traffic.duration=100ms"} {
		args = append(args, "--set", set)
	}
	return append(args, "points-expiry")
}

// restore times the wait for the month-end data with no job and no audit. The
// restore begins while the last trial's files are removed, and that part is not
// in the wait. A real run also restores while it audits, and so waits less.
func (b *bench) restore(ctx context.Context) error {
	trials, _, err := b.trials(ctx, place{}, hollow("--size", "month-end", "--variant", "inline", "--trials", fmt.Sprint(b.repeats+1))...)
	if err != nil {
		return err
	}
	f := b.sheet.add(figure{name: "wait for a month-end restore, with no audit beside it", unit: "s", must: 5, goal: 2})
	// The first was restored during the rehearsal.
	for _, m := range trials[1:] {
		seconds, ok := m["lab.restore_seconds"]
		if !ok {
			return errors.New("a trial has no lab.restore_seconds")
		}
		f.record(seconds)
	}
	return nil
}

// demo times the command of "make demo" once, since it is nine trials itself.
func (b *bench) demo(ctx context.Context) error {
	// This fills the cache.
	if _, _, err := b.trials(ctx, place{}, hollow("--variant", "inline,inline-tuned", "--trials", "1")...); err != nil {
		return err
	}
	_, done, err := b.trials(ctx, place{}, "points-expiry")
	if err == nil {
		b.sheet.add(figure{name: "the demo, on cached data", unit: "s", must: 120, goal: 60}).record(done.seconds)
	}
	return err
}

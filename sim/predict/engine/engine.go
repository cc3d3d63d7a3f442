// Package engine runs blocking code in virtual time. Its processes are
// coroutines, of which one runs at a time, so a run is a function of its inputs.
package engine

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"
)

// Engine is a clock and the processes that wait on it. All its methods but Run
// must be called from one of those processes.
type Engine struct {
	// Events counts the waits that have ended.
	Events int64

	now       time.Duration
	timers    queue
	current   *Process
	processes []*Process
	// contexts holds those that have not ended and that some process has waited under.
	contexts []context.Context
}

// Process is one line of blocking code.
type Process struct {
	resume     func() (struct{}, bool)
	suspend    func(struct{}) bool
	wake, work entry
	// context, while the process waits, ends that wait when it ends.
	context context.Context
	done    bool
	joiners []*Process
}

// ErrStalled means that processes wait for one another and for no time.
var ErrStalled = errors.New("the simulation stalled: every process waits for another")

// Run runs main and all that it spawns to their end.
func (e *Engine) Run(main func()) error {
	e.Spawn(main)
	for len(e.processes) > 0 {
		if e.interrupt(); len(e.timers.slots) == 0 {
			return ErrStalled
		}
		next := e.timers.pop()
		e.now = max(e.now, time.Duration(next.key))
		e.Events++
		if e.current = next.entry.process; next.entry.fire != nil {
			e.current = next.entry.fire()
		}
		e.current.resume()
	}
	return nil
}

// interrupt wakes those whose context has ended. It polls, because a context
// calls back only from another goroutine and so at no definite virtual time.
func (e *Engine) interrupt() {
	for i := len(e.contexts) - 1; i >= 0; i-- {
		if ctx := e.contexts[i]; ctx.Err() != nil {
			e.contexts = slices.Delete(e.contexts, i, i+1)
			for _, p := range e.processes {
				if p.context == ctx {
					e.Wake(p)
				}
			}
		}
	}
}

// Now is the virtual time.
func (e *Engine) Now() time.Duration { return e.now }

// Current is the process that is running.
func (e *Engine) Current() *Process { return e.current }

// Spawn starts f beside the caller. Calling wait blocks until f has returned.
func (e *Engine) Spawn(f func()) (wait func()) {
	p := &Process{}
	p.wake.process, p.work.process = p, p
	p.resume, _ = iter.Pull(func(suspend func(struct{}) bool) {
		p.suspend = suspend
		f()
		p.done = true
		e.processes = slices.DeleteFunc(e.processes, func(other *Process) bool { return other == p })
		for _, joiner := range p.joiners {
			e.Wake(joiner)
		}
	})
	e.processes = append(e.processes, p)
	e.Wake(p)
	return func() {
		if !p.done {
			p.joiners = append(p.joiners, e.current)
			e.park()
		}
	}
}

// Wake ends a process's Wait now.
func (e *Engine) Wake(p *Process) { e.timers.set(&p.wake, float64(e.now)) }

func (e *Engine) park() { e.current.suspend(struct{}{}) }

// Wait blocks until the deadline, a Wake, or the end of the context.
func (e *Engine) Wait(ctx context.Context, deadline time.Duration) {
	if ctx.Err() != nil {
		return
	}
	if !slices.Contains(e.contexts, ctx) {
		e.contexts = append(e.contexts, ctx)
	}
	p := e.current
	p.context = ctx
	e.timers.set(&p.wake, float64(deadline))
	e.park()
	p.context = nil
}

// SleepUntil returns at that time, or with the context's error once it ends.
func (e *Engine) SleepUntil(ctx context.Context, t time.Duration) error {
	if t > e.now {
		e.Wait(ctx, t)
	}
	return ctx.Err()
}

// Pause lets time pass, and cannot be interrupted.
func (e *Engine) Pause(d time.Duration) {
	if d > 0 && !e.skipTo(e.now+d) {
		e.timers.set(&e.current.wake, float64(e.now+d))
		e.park()
	}
}

// skipTo moves the clock without a switch of process, if nothing else is due first.
func (e *Engine) skipTo(t time.Duration) bool {
	if e.interrupt(); len(e.timers.slots) > 0 && e.timers.slots[0].key <= float64(t) {
		return false
	}
	e.now = t
	e.Events++
	return true
}

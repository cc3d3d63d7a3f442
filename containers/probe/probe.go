// Package probe measures a server from outside the workload: its CPU, I/O,
// load and lock counters, over windows and as timelines.
//
// Everything is kept as a running total with the time at which it was read, so
// that any window's figure is a difference and any mean is a slope.
package probe

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/contend-lab/contend/containers"
)

// The ways in which a probe loses its server.
var (
	// ErrRestarted means that the server's counters no longer continue from those read before.
	ErrRestarted = errors.New("the server restarted during the trial")
	// ErrLost leaves open whether the server is still there.
	ErrLost = errors.New("the probe's connection was lost")
	// ErrSilent means that the connection stands and nothing comes.
	ErrSilent = errors.New("the server did not answer")
)

const (
	interval = 250 * time.Millisecond
	// patience outlasts any stall that is worth measuring rather than reporting as a failure.
	patience = time.Minute
)

type counter int

const (
	cpuSeconds counter = iota
	diskRead
	diskWrite
	sessionSeconds
	netBytes
	rowsRead
	deadlocks
	lockWaits
	lockWaitSeconds
	lockTimeouts
	// historySeconds is the history list's length summed over time.
	historySeconds
	counters
)

// reading is a total and when it was read, in seconds from the origin.
type reading struct {
	at, total float64
	ok        bool
}

type sample [counters]reading

// Mark is the server's counters at one moment.
type Mark struct {
	At      time.Time
	sample  sample
	state   state
	binlogs map[string]float64
}

// Probe watches one server until Stop. It is safe for concurrent use.
type Probe struct {
	server containers.Server
	origin time.Time
	ctx    context.Context
	cancel context.CancelFunc
	done   chan struct{}

	// talking guards session and err. It is held across queries, so it is never
	// needed to read what has been recorded.
	talking sync.Mutex
	session *session
	err     error

	mu    sync.Mutex
	ticks []sample
}

// Start begins to watch the server. Timelines are in seconds from origin.
func Start(ctx context.Context, server containers.Server, origin time.Time) (*Probe, error) {
	p := &Probe{server: server, origin: origin, done: make(chan struct{})}
	var err error
	if p.session, err = connect(ctx, server, p.now); err != nil {
		return nil, fmt.Errorf("probe the server: %w", err)
	}
	p.ctx, p.cancel = context.WithCancel(ctx)
	first, err := p.Mark()
	if err != nil {
		p.cancel()
		p.session.close()
		return nil, err
	}
	p.ticks = []sample{first.sample}
	go p.watch()
	return p, nil
}

func (p *Probe) now() float64 { return time.Since(p.origin).Seconds() }

// Stop ends the watch. Metrics and Series still work afterwards.
func (p *Probe) Stop() {
	p.cancel()
	<-p.done
	p.talking.Lock()
	defer p.talking.Unlock()
	p.session.close()
}

// Wait returns when the watch ends: with the failure that ended it, or nil if it was stopped.
func (p *Probe) Wait() error {
	<-p.done
	if p.ctx.Err() != nil {
		return nil
	}
	p.talking.Lock()
	defer p.talking.Unlock()
	return p.err
}

// Unmeasured says, for the user, what this server lets be measured only roughly.
func (p *Probe) Unmeasured() []string {
	if p.session.load.timed {
		return nil
	}
	return []string{"DB load is sampled from the process list, which misses part of very short statements on a busy server; " +
		"with performance_schema readable and events_statements_current on, it is exact"}
}

// Mark reads all counters now. Once it has failed it always fails.
func (p *Probe) Mark() (Mark, error) { return p.read(true) }

func (p *Probe) read(binlogs bool) (Mark, error) {
	mark := Mark{At: time.Now()}
	// First, since these need no answer from a server that may be swamped.
	if usage, err := p.server.Usage(); err == nil {
		at := p.now()
		mark.sample[cpuSeconds] = reading{at, usage.CPU.Seconds(), usage.HasCPU}
		mark.sample[diskRead] = reading{at, float64(usage.DiskReadBytes), usage.HasDisk}
		mark.sample[diskWrite] = reading{at, float64(usage.DiskWriteBytes), usage.HasDisk}
	}
	err := p.talk(func(ctx context.Context) (err error) {
		if mark.sample[sessionSeconds], err = p.session.load.read(ctx); err != nil {
			return err
		}
		if mark.state, err = p.session.readCounters(ctx, &mark.sample); err != nil {
			return err
		}
		if binlogs {
			mark.binlogs, err = p.session.readBinlogs(ctx)
		}
		return err
	})
	return mark, err
}

// talk gives ask the connection, and remembers the first failure.
func (p *Probe) talk(ask func(context.Context) error) error {
	p.talking.Lock()
	defer p.talking.Unlock()
	if p.err == nil {
		ctx, cancel := context.WithTimeout(p.ctx, patience)
		defer cancel()
		if err := ask(ctx); err != nil {
			p.err = p.explain(ctx, err)
		}
	}
	return p.err
}

func (p *Probe) explain(ctx context.Context, err error) error {
	switch {
	case p.ctx.Err() != nil:
		return context.Cause(p.ctx)
	case errors.Is(err, ErrRestarted):
		return err
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%w for %s", ErrSilent, patience)
	}
	// A dying server's sockets close a moment before its end is known.
	if p.server.Facts().Owned {
		select {
		case <-p.server.Stopped():
			if died := p.server.Err(); died != nil {
				return died
			}
		case <-time.After(time.Second):
		}
	}
	if p.session.conn.PingContext(ctx) != nil {
		return fmt.Errorf("%w (%w)", ErrLost, err)
	}
	return fmt.Errorf("probe the server: %w", err)
}

func (p *Probe) watch() {
	defer close(p.done)
	tick := time.NewTicker(interval)
	defer tick.Stop()
	var glance <-chan time.Time
	for {
		if glance == nil && !p.session.load.timed {
			// Exponential gaps cannot fall into step with a periodic workload.
			glance = time.After(time.Duration(rand.ExpFloat64() * float64(glanceGap)))
		}
		select {
		case <-p.ctx.Done():
			return
		case <-glance:
			if glance = nil; p.talk(p.session.load.glance) != nil {
				return
			}
		case <-tick.C:
			mark, err := p.read(false)
			if err != nil {
				return
			}
			p.mu.Lock()
			p.ticks = append(p.ticks, mark.sample)
			p.mu.Unlock()
		}
	}
}

func (p *Probe) recorded() []sample {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.ticks
}

package replica

import (
	"context"
	"sync"
	"time"
)

// Interval is how often the lag is read, and so about its precision.
const Interval = 50 * time.Millisecond

// Sample is the lag at one moment.
type Sample struct {
	At  time.Time
	Lag time.Duration
}

// Watch follows the lag: the age of the oldest change that the replica has not
// applied. It compares positions, because Seconds_Behind_Source counts whole
// seconds, and a heartbeat would add commits to the server under test.
type Watch struct {
	stop func()

	mu      sync.Mutex
	samples []Sample
}

// Watch starts to read the lag. It tells fail if replication stops.
func (r *Replica) Watch(ctx context.Context, fail func(error)) *Watch {
	ctx, cancel := context.WithCancel(ctx)
	w, done := new(Watch), make(chan struct{})
	w.stop = func() {
		cancel()
		<-done
	}
	go func() {
		defer close(done)
		if err := w.run(ctx, r); ctx.Err() == nil {
			fail(err)
		}
	}()
	return w
}

func (w *Watch) run(ctx context.Context, r *Replica) error {
	var log history
	tick := time.NewTicker(Interval)
	defer tick.Stop()
	for {
		written, err := r.written(ctx)
		if err != nil {
			return err
		}
		log = append(log, mark{time.Now(), written})
		asked := time.Now()
		applied, err := r.applied(ctx)
		if err != nil {
			return err
		}
		w.mu.Lock()
		w.samples = append(w.samples, Sample{asked, log.lag(applied, asked)})
		w.mu.Unlock()
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-tick.C:
		}
	}
}

// history is the source's positions, from the last that the replica has reached.
type history []mark

type mark struct {
	at time.Time
	position
}

// lag is how long ago the source passed a position, taking its log to have grown evenly between two marks.
func (h *history) lag(applied position, now time.Time) time.Duration {
	for len(*h) > 1 && !applied.before((*h)[1].position) {
		*h = (*h)[1:]
	}
	from := (*h)[0]
	switch {
	case applied.before(from.position):
		return now.Sub(from.at)
	case len(*h) == 1:
		return 0
	}
	to, share := (*h)[1], 0.5
	if to.file == from.file {
		share = float64(applied.offset-from.offset) / float64(to.offset-from.offset)
	}
	return now.Sub(from.at) - time.Duration(share*float64(to.at.Sub(from.at)))
}

// Lag is the latest reading. A reading that is overdue counts as lag too: the
// replica may be too busy to answer.
func (w *Watch) Lag() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.samples) == 0 {
		return 0
	}
	last := w.samples[len(w.samples)-1]
	return last.Lag + max(time.Since(last.At)-2*Interval, 0)
}

// Stop ends the readings and returns them. It may be called again.
func (w *Watch) Stop() []Sample {
	w.stop()
	return w.samples
}

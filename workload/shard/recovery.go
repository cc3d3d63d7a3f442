package shard

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"strings"
	"time"
)

const (
	// doubtInterval is how soon recovery starts after a commit has broken off.
	doubtInterval = 100 * time.Millisecond
	// houseInterval is how often it runs anyway: a prepare can arrive after its sender has gone.
	houseInterval = time.Second
)

// openTransaction names a transaction that has come to span shards. The caller holds the mutex.
func (r *Router) openTransaction() string {
	r.named++
	id := r.epoch + strconv.FormatUint(r.named, 10)
	r.open[id] = true
	return id
}

// number is the count at which this router named a transaction, or 0 for another router's.
func (r *Router) number(transaction string) uint64 {
	digits, ours := strings.CutPrefix(transaction, r.epoch)
	if n, err := strconv.ParseUint(digits, 10, 64); ours && err == nil {
		return n
	}
	return 0
}

// noteOutcome hands over a transaction that went as far as preparing. Unless
// all its branches are known to be finished, its decision must be kept.
func (r *Router) noteOutcome(transaction string, decider int, finished bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if delete(r.open, transaction); finished {
		r.finished[decider] = append(r.finished[decider], transaction)
	} else {
		r.doubt = true
	}
}

// Recover finishes the prepared branches that no connection is at work on, as
// the decision log says: those of a router that has gone, too. It goes on past
// a shard that is down, and then fails.
func (r *Router) Recover(ctx context.Context) error {
	s := &sessions{life: ctx, servers: r.servers, open: make([]Session, len(r.servers))}
	defer s.close()
	return r.recover(s)
}

func (r *Router) recover(s *sessions) error {
	var errs []error
	for shard := range r.servers {
		errs = append(errs, s.on(shard, func(session Session) error { return r.recoverShard(s, shard, session) }))
	}
	return errors.Join(errs...)
}

func (r *Router) recoverShard(s *sessions, shard int, session Session) error {
	// What is open now may be finished, and even forgotten, by the time that the
	// list comes. What is named later is not in doubt yet.
	r.mu.Lock()
	named, open := r.named, maps.Clone(r.open)
	r.mu.Unlock()
	branches, err := session.Prepared()
	errs := []error{err}
	for _, b := range branches {
		// A server also lists the branches that it holds as a copy of another shard.
		if b.Shard != shard || b.Decider >= len(r.servers) || open[b.Transaction] || r.number(b.Transaction) > named {
			continue
		}
		var commit bool
		err := s.on(b.Decider, func(decider Session) (err error) {
			commit, err = decider.Decided(b.Transaction)
			return err
		})
		if err == nil {
			err = session.Finish(b, commit)
		}
		if errs = append(errs, err); err == nil {
			r.note(func(m *meter) { m.recovered++ })
		}
	}
	return errors.Join(errs...)
}

// keepHouse recovers, and trims the decision logs, until the context ends.
func (r *Router) keepHouse(ctx context.Context, s *sessions) {
	due := r.Now() + houseInterval
	for r.SleepUntil(ctx, r.Now()+doubtInterval) == nil {
		r.mu.Lock()
		doubt, finished := r.doubt, r.finished
		if !doubt && r.Now() < due {
			r.mu.Unlock()
			continue
		}
		r.doubt, r.finished, due = false, make([][]string, len(r.servers)), r.Now()+houseInterval
		r.mu.Unlock()
		for shard, transactions := range finished {
			if len(transactions) > 0 {
				// A decision that stays only takes room.
				_ = s.on(shard, func(session Session) error { return session.Forget(transactions) })
			}
		}
		if r.recover(s) != nil {
			r.mu.Lock()
			r.doubt = true
			r.mu.Unlock()
		}
	}
}

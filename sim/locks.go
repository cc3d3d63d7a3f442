package sim

import (
	"context"
	"strings"

	"github.com/contend-lab/contend/containers/probe/locks"
	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/scenarios"
)

// lockWatch is a trial's lock forensics, over all its servers. A server that
// will not show its locks costs the trial a warning and nothing else.
type lockWatch struct {
	trial *trial
	// watches is empty if any could not start.
	watches []*locks.Watch
}

func watchLocks(ctx context.Context, t *trial) *lockWatch {
	var statements []string
	for step := range scenarios.Walk(t.plan.Steps()) {
		if step.SQL != nil {
			statements = append(statements, step.SQL.Tag()+strings.Join(step.SQL.Parts, "?"))
		}
	}
	l := &lockWatch{trial: t}
	for _, server := range members(t.server) {
		watch, err := locks.Start(ctx, server, statements...)
		if err != nil {
			t.warn("Locks were not watched: %v.", err)
			l.close()
			break
		}
		l.watches = append(l.watches, watch)
	}
	return l
}

func (l *lockWatch) begin() {
	for _, watch := range l.watches {
		watch.Begin()
	}
}

func (l *lockWatch) end() {
	for _, watch := range l.watches {
		watch.End()
	}
}

func (l *lockWatch) finish() {
	var sum *results.Locks
	for _, watch := range l.watches {
		found, err := watch.Finish()
		switch {
		case err != nil:
			l.trial.warn("Locks were not watched: %v.", err)
			return
		case sum == nil:
			sum = found
		default:
			sum.Add(found)
		}
	}
	l.trial.out.Locks = sum
}

func (l *lockWatch) close() {
	for _, watch := range l.watches {
		_ = watch.Close() // It has only read.
	}
	l.watches = nil
}

package sim

import (
	"context"
	"strings"

	"github.com/contend-lab/contend/containers/probe/locks"
	"github.com/contend-lab/contend/scenarios"
)

// lockWatch is a trial's lock forensics. A server that will not show its locks
// costs the trial a warning and nothing else.
type lockWatch struct {
	trial *trial
	// watch is nil if it could not start.
	watch *locks.Watch
}

func watchLocks(ctx context.Context, t *trial) *lockWatch {
	var statements []string
	for step := range scenarios.Walk(t.plan.Steps()) {
		if step.SQL != nil {
			statements = append(statements, step.SQL.Tag()+strings.Join(step.SQL.Parts, "?"))
		}
	}
	watch, err := locks.Start(ctx, t.server, statements...)
	if err != nil {
		t.warn("Locks were not watched: %v.", err)
	}
	return &lockWatch{t, watch}
}

func (l *lockWatch) begin() {
	if l.watch != nil {
		l.watch.Begin()
	}
}

func (l *lockWatch) end() {
	if l.watch != nil {
		l.watch.End()
	}
}

func (l *lockWatch) finish() {
	if l.watch == nil {
		return
	}
	var err error
	if l.trial.out.Locks, err = l.watch.Finish(); err != nil {
		l.trial.warn("Locks were not watched: %v.", err)
	}
}

func (l *lockWatch) close() {
	if l.watch != nil {
		_ = l.watch.Close() // It has only read.
	}
}

package workload

import (
	"context"
	"errors"

	"github.com/contend-lab/contend/scenarios"
)

// Inspector has the server judge a statement without running it.
type Inspector func(conn Conn, s *scenarios.Statement, args []scenarios.Value) error

// rehearsals is how many requests of each kind are tried. One that fails may
// have met a duplicate key by chance; all of them failing is a mistake.
const rehearsals = 10

// Rehearse runs a few requests of each kind and one batch of the job, and has
// the server inspect every statement, also those that a condition held back. It
// changes the data. It returns how many rows the job's find gave.
func Rehearse(ctx context.Context, env Env, plan *scenarios.Plan, inspect Inspector) (found int, err error) {
	s, err := newSession(ctx, env, plan, plan.Spec.Seed)
	if err != nil {
		return 0, err
	}
	defer s.close()
	if plan.Job != nil {
		if found, err = rehearseJob(ctx, &Applier{session: s}, inspect); err != nil {
			return 0, err
		}
	}
	for _, t := range plan.Transactions {
		if t.Weight == 0 {
			continue
		}
		u := new(unit)
		for number := uint64(1); number <= rehearsals; number++ {
			u.request(t, number)
			err = s.perform(ctx, u)
			if !Is(err, Rejected) {
				break
			}
		}
		if err == nil {
			err = s.inspect(t.Steps, inspect)
		}
		if err != nil {
			return 0, err
		}
	}
	for _, check := range plan.Invariants {
		s.scope.Reset(0)
		if err := s.inspect([]*scenarios.Step{{Label: check.Label, Path: check.Path, SQL: check}}, inspect); err != nil {
			return 0, err
		}
	}
	return found, nil
}

func rehearseJob(ctx context.Context, a *Applier, inspect Inspector) (int, error) {
	s := a.session
	job := s.plan.Job
	try := func(name string, steps []*scenarios.Step, batch *Batch) error {
		if _, err := a.perform(ctx, name, steps, batch); errors.Is(err, errUnclaimed) {
			return s.plan.Errorf(steps[0].Path, "returns none of the keys that find has just given, so the job would take them all for gone; select the rows that :keys names")
		} else if err != nil {
			return err
		}
		return s.inspect(steps, inspect)
	}
	if err := try("job.before", job.Before, nil); err != nil {
		return 0, err
	}
	var rows [][]scenarios.Value
	found := 0
	columns, err := scanFind(s.conn, s.plan, func(row []scenarios.Value) {
		if found++; found <= job.Batch {
			rows = append(rows, row)
		}
	})
	if err != nil {
		return 0, err
	}
	if len(rows) == 0 {
		s.batch = &Batch{Number: 1, Columns: columns, Rows: [][]scenarios.Value{make([]scenarios.Value, len(columns))}}
		s.batch.bind(s.scope, job)
		s.scope.Set(scenarios.VarOwnTransaction, false)
		err = errors.Join(s.inspect(job.Stage, inspect), s.inspect(job.Steps, inspect))
	} else {
		first := &Partition(job, columns, rows)[0]
		if err = try("job.stage", job.Stage, first); err == nil {
			err = try("job", job.Steps, first)
		}
	}
	if err != nil {
		return 0, err
	}
	return found, try("job.after", job.After, nil)
}

// inspect goes through all steps, whatever their conditions, with the variables
// that the last unit left behind.
func (s *session) inspect(steps []*scenarios.Step, inspect Inspector) error {
	for _, step := range steps {
		switch {
		case step.SQL != nil:
			args, err := Arguments(s.plan, s.scope, step.SQL, nil)
			if err != nil {
				return err
			}
			if err := inspect(s.conn, step.SQL, args); err != nil {
				return &StepError{Label: step.Label, Path: step.Path, Err: err}
			}
		case step.Each && step.Over == nil:
			s.batch.bindRow(s.scope, s.plan.Job, 0)
		case step.Each:
			if _, ok := s.scope.Get(scenarios.VarItem); !ok {
				s.scope.Set(scenarios.VarItem, nil)
			}
		}
		if err := s.inspect(step.Steps, inspect); err != nil {
			return err
		}
		if step.Each && step.Over == nil {
			s.batch.bind(s.scope, s.plan.Job)
		}
		s.leaveNil(step)
	}
	return nil
}

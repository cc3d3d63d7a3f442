package offload

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/workload"
)

// The ledger has a row for each commit of a batch, written in that transaction:
// one, unless the job fails fast. A second commit of the same part would repeat
// its key, so none can happen, even where the steps are not idempotent. The row
// keeps the batch's counts and the rows that are left, which would otherwise die
// with a consumer that is killed after its commit.
const (
	ledgerTable = `CREATE TABLE IF NOT EXISTS contend_batches (run BINARY(16), batch INT, part INT, PRIMARY KEY (run, batch, part),
		progress LONGTEXT) ENGINE = InnoDB`
	ledgerInsert = "INSERT INTO contend_batches VALUES (:run, :batch, :part, :progress)"
	ledgerSelect = "SELECT progress FROM contend_batches WHERE run = :run AND batch = :batch ORDER BY part DESC LIMIT 1"
)

// own parses a statement of this package's.
func own(sql string) *scenarios.Statement {
	s, err := scenarios.ParseStatement("job.ledger", sql)
	if err != nil {
		panic(err)
	}
	return s
}

func createLedger(ctx context.Context, target containers.Endpoint) error {
	db, err := target.Open()
	if err != nil {
		return err
	}
	if _, err = db.ExecContext(ctx, ledgerTable); err != nil {
		err = fmt.Errorf("create the table of applied batches: %w", err)
	}
	return errors.Join(err, db.Close())
}

// ledger is one run's part of the table.
type ledger struct {
	run    string
	env    workload.Env
	insert *scenarios.Statement
}

func newLedger(run string, env workload.Env) ledger { return ledger{run, env, own(ledgerInsert)} }

func (l ledger) record(conn workload.Conn, batch int, progress workload.Progress) error {
	text, err := json.Marshal(progress)
	if err == nil {
		_, err = conn.Exec(l.insert, []scenarios.Value{l.run, batch, progress.Commits, string(text)})
	}
	return err
}

// progress returns how much of a batch is known to have committed. To answer
// nothing in doubt is safe: the batch is tried again, and its key decides.
func (l ledger) progress(ctx context.Context, batch int) workload.Progress {
	conn, err := l.env.Connect(ctx)
	if err != nil {
		return workload.Progress{}
	}
	defer conn.Close()
	// Whatever the server's default, an uncommitted row must not count.
	if conn.SetIsolation("read committed") != nil {
		return workload.Progress{}
	}
	var text string
	_, err = conn.Scan(own(ledgerSelect), []scenarios.Value{l.run, batch}, func(row []scenarios.Value) { text, _ = row[0].(string) })
	var progress workload.Progress
	if err != nil || json.Unmarshal([]byte(text), &progress) != nil {
		return workload.Progress{}
	}
	return progress
}

package offload

import (
	"context"
	"errors"
	"fmt"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/workload"
)

// The ledger has a row for each batch, written in the batch's own transaction.
// A second commit of a batch would repeat its key, so none can happen, even
// where the steps are not idempotent. The row keeps the batch's counts, which
// would otherwise die with a consumer that is killed after its commit.
const (
	ledgerTable = `CREATE TABLE IF NOT EXISTS contend_batches (run BINARY(16), batch INT, PRIMARY KEY (run, batch),
		n_keys BIGINT, n_reads BIGINT, n_writes BIGINT, n_retries BIGINT, n_rejected BIGINT) ENGINE = InnoDB`
	ledgerInsert = "INSERT INTO contend_batches VALUES (:run, :batch, :keys, :reads, :writes, :retries, :rejected)"
	ledgerSelect = "SELECT n_keys, n_reads, n_writes, n_retries, n_rejected FROM contend_batches WHERE run = :run AND batch = :batch"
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

func (l ledger) record(conn workload.Conn, batch int, c workload.JobCounts) error {
	_, err := conn.Exec(l.insert, []scenarios.Value{l.run, batch, int(c.Keys), int(c.Reads), int(c.Writes), int(c.Retries), int(c.Rejected)})
	return err
}

// committed returns a batch's counts if it is known to have committed. To
// answer no in doubt is safe: the batch is tried again, and its key decides.
func (l ledger) committed(ctx context.Context, batch int) (counts workload.JobCounts, done bool) {
	conn, err := l.env.Connect(ctx)
	if err != nil {
		return counts, false
	}
	defer conn.Close()
	// Whatever the server's default, an uncommitted row must not count.
	if conn.SetIsolation("read committed") != nil {
		return counts, false
	}
	_, err = conn.Scan(own(ledgerSelect), []scenarios.Value{l.run, batch}, func(row []scenarios.Value) {
		n := func(i int) int64 { return int64(row[i].(int)) }
		counts = workload.JobCounts{Batches: 1, Keys: n(0), Reads: n(1), Writes: n(2), Retries: n(3), Rejected: n(4)}
	})
	return counts, err == nil && counts.Batches == 1
}

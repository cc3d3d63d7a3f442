// Package shard makes several servers look like one to a workload. It routes
// statements, commits across shards in two phases, and breaks the deadlocks that
// no one server can see. Like workload, it blocks only inside the methods of its
// host and its sessions, and holds no mutex while it does.
package shard

import (
	"context"

	"github.com/contend-lab/contend/workload"
)

// Host is the machine that the router runs on. Any workload.Env is one.
type Host interface {
	workload.Clock
	// Spawn runs f beside the caller. Calling wait blocks until f has returned.
	Spawn(f func()) (wait func())
}

// Server is one shard.
type Server interface {
	// Open returns a session that breaks when the context ends.
	Open(ctx context.Context) (Session, error)
}

// Branch is a transaction's part on a shard other than the first that it touched.
type Branch struct {
	Transaction string
	// Decider is that first shard. The transaction has committed if, and only if,
	// the decision log there holds it.
	Decider, Shard int
}

// Wait says that one session waits for a lock that another holds, or asked for earlier.
type Wait struct{ Waiter, Holder int }

// Session is a connection to one shard. Its methods fail with a *workload.ServerError.
type Session interface {
	workload.Conn
	// ID tells it from its server's other sessions.
	ID() int

	// Join is Begin for a branch.
	Join(name string, b Branch) error
	// Prepare makes the joined branch outlast its session and a crash, with its locks.
	Prepare(b Branch) error
	// Finish commits or rolls back the joined branch, or any prepared one.
	Finish(b Branch, commit bool) error

	// Decide writes to the decision log, as part of the open transaction.
	Decide(transaction string) error
	// Decided reads the log, and waits for a decision that is being committed.
	Decided(transaction string) (bool, error)
	// Forget removes transactions from the log.
	Forget(transactions []string) error
	// Prepared lists the server's prepared branches.
	Prepared() ([]Branch, error)

	// Waits lists the server's lock waits.
	Waits() ([]Wait, error)
	// Cancel makes another session's statement fail, and leaves its transaction open.
	Cancel(session int) error
}

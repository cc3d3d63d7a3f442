package shard

import (
	"context"
	"database/sql"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/containers/servertest"
	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/workload"
	"github.com/contend-lab/contend/workload/mysql"
)

// bank is testdata/bank.yaml on two real servers.
type bank struct {
	servers []containers.Server
	dbs     []*sql.DB
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func bankPlan(t testing.TB, set ...string) *scenarios.Plan {
	t.Helper()
	scenario, err := scenarios.Open("testdata/bank.yaml")
	must(t, err)
	plans, err := scenario.Plans(nil, scenarios.Choice{Set: set})
	must(t, err)
	return plans[0]
}

func newBank(t testing.TB) *bank {
	t.Helper()
	backend, plan, b := servertest.Backend(t), bankPlan(t), &bank{servers: make([]containers.Server, 2)}
	var all errgroup.Group
	for i := range b.servers {
		all.Go(func() (err error) {
			if b.servers[i], err = backend.Start(t.Context(), containers.Shape{}, containers.Dataset{}); err != nil {
				return err
			}
			return mysql.Load(t.Context(), b.servers[i].Direct(), plan.OfShard(i), func(int64) {})
		})
	}
	must(t, all.Wait())
	for i, server := range b.servers {
		b.dbs = append(b.dbs, servertest.Open(t, server.Direct()))
		servertest.Exec(t, b.dbs[i], CreateLog)
	}
	return b
}

// requireWhole checks that no point is lost or made, and that no branch is left prepared.
func (b *bank) requireWhole(t testing.TB) {
	t.Helper()
	surplus := 0
	for i, db := range b.dbs {
		surplus += servertest.Value[int](t, db, "SELECT SUM(points - 100) FROM accounts")
		if n := b.prepared(t, i); n > 0 {
			t.Errorf("shard %d has %d prepared branches", i, n)
		}
	}
	if surplus != 0 {
		t.Errorf("the accounts hold %+d points", surplus)
	}
}

func (b *bank) prepared(t testing.TB, shard int) (n int) {
	t.Helper()
	rows, err := b.dbs[shard].QueryContext(t.Context(), "XA RECOVER")
	must(t, err)
	defer rows.Close()
	for rows.Next() {
		n++
	}
	return n
}

// teller is a router on the bank, with the plan's statements at hand.
type teller struct {
	*Router
	t    testing.TB
	plan *scenarios.Plan
	// on holds some accounts of each shard.
	on [2][]int
	// around, if set, is called in place of each step of a commit.
	around func(shard int, step string, do func() error) error
}

func (b *bank) teller(t testing.TB, set ...string) *teller {
	t.Helper()
	r := &teller{t: t, plan: bankPlan(t, set...)}
	var servers []Server
	for i, server := range b.servers {
		servers = append(servers, watched{MySQL(mysql.NewEnv(server.Direct())), r, i})
	}
	host := mysql.NewEnv(containers.Endpoint{})
	t.Cleanup(func() { host.Close() })
	r.Router = New(host, r.plan, servers)
	for id := 101; id < 200; id++ {
		shard, _ := r.plan.Shards.Of(id)
		r.on[shard] = append(r.on[shard], id)
	}
	return r
}

func (r *teller) started() *teller {
	stop, err := r.Start(r.t.Context())
	must(r.t, err)
	r.t.Cleanup(stop)
	return r
}

func (r *teller) connect() workload.Conn {
	r.t.Helper()
	c, err := r.Connect(r.t.Context())
	must(r.t, err)
	r.t.Cleanup(func() { c.Close() })
	return c
}

// The plan's statements, as a transaction and a step.
var (
	take, give                            = [2]int{0, 0}, [2]int{0, 1}
	byID, byCard, lock, visit, lastInsert = [2]int{1, 0}, [2]int{1, 1}, [2]int{1, 2}, [2]int{1, 3}, [2]int{1, 4}
)

func (r *teller) exec(c workload.Conn, step [2]int, args ...scenarios.Value) error {
	_, err := c.Exec(r.plan.Transactions[step[0]].Steps[step[1]].SQL, args)
	return err
}

// begin opens a transfer that has taken a point from an account.
func (r *teller) begin(c workload.Conn, from int) workload.Conn {
	r.t.Helper()
	must(r.t, c.Begin("transfer"))
	must(r.t, r.exec(c, take, from))
	return c
}

// finish gives the point to an account and commits, or else rolls back, beside the caller.
func (r *teller) finish(c workload.Conn, to int) <-chan error {
	done := make(chan error, 1)
	go func() {
		err := r.exec(c, give, to)
		if err == nil {
			err = c.Commit()
		} else if failure := c.Rollback(); failure != nil {
			err = failure
		}
		done <- err
	}()
	return done
}

func (r *teller) points(id int) scenarios.Value {
	r.t.Helper()
	reply, err := r.connect().Exec(r.plan.Transactions[1].Steps[0].SQL, []scenarios.Value{id})
	must(r.t, err)
	return reply.First[0]
}

// await polls until a condition holds.
func await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("still waiting for " + what)
		}
	}
}

func (b *bank) awaitWaits(t testing.TB, shard, n int) {
	t.Helper()
	await(t, "a lock wait", func() bool {
		return servertest.Value[int](t, b.dbs[shard], "SELECT COUNT(DISTINCT requesting_engine_transaction_id) FROM performance_schema.data_lock_waits") >= n
	})
}

// watched is a shard whose sessions let a teller step in.
type watched struct {
	Server
	teller *teller
	shard  int
}

type watchedSession struct {
	Session
	on watched
}

func (w watched) Open(ctx context.Context) (Session, error) {
	session, err := w.Server.Open(ctx)
	return watchedSession{session, w}, err
}

func (s watchedSession) step(name string, do func() error) error {
	if around := s.on.teller.around; around != nil {
		return around(s.on.shard, name, do)
	}
	return do()
}

func (s watchedSession) Commit() error { return s.step("commit", s.Session.Commit) }

func (s watchedSession) Prepare(b Branch) error {
	return s.step("prepare", func() error { return s.Session.Prepare(b) })
}

func (s watchedSession) Finish(b Branch, commit bool) error {
	return s.step("finish", func() error { return s.Session.Finish(b, commit) })
}

func (s watchedSession) Waits() (waits []Wait, err error) {
	err = s.step("waits", func() (err error) {
		waits, err = s.Session.Waits()
		return err
	})
	return waits, err
}

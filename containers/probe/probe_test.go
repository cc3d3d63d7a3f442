package probe_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	binlog "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/go-sql-driver/mysql"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/containers/probe"
	"github.com/contend-lab/contend/containers/servertest"
	"github.com/contend-lab/contend/results"
)

func start(t *testing.T, server containers.Server) *probe.Probe {
	t.Helper()
	p, err := probe.Start(t.Context(), server, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Stop)
	return p
}

func mark(t *testing.T, p *probe.Probe) probe.Mark {
	t.Helper()
	m, err := p.Mark()
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func measure(t *testing.T, p *probe.Probe, work func()) (metrics results.Metrics, seconds float64) {
	t.Helper()
	from := mark(t, p)
	work()
	// The seconds take in both marks, however slow, so no counter's window is longer.
	return p.Metrics(from, mark(t, p)), time.Since(from.At).Seconds()
}

func within(t *testing.T, metrics results.Metrics, name string, low, high float64) {
	t.Helper()
	if got, ok := metrics[name]; !ok || got < low || got > high {
		t.Errorf("%s: got %v (present: %v), want %v to %v", name, got, ok, low, high)
	}
}

// sleepers keeps three sessions active for a second: in a plain statement, a
// prepared one and a procedure.
func sleepers(t *testing.T, db *sql.DB) {
	servertest.Exec(t, db, "CREATE PROCEDURE nap() BEGIN DO SLEEP(0.5); SELECT SLEEP(0.5); END")
	var group sync.WaitGroup
	for statement, args := range map[string][]any{"DO SLEEP(1)": nil, "SELECT SLEEP(?)": {1}, "CALL nap()": nil} {
		group.Go(func() {
			if _, err := db.Exec(statement, args...); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
}

// followBinlog adds a replica's session, which is in one command for ever but is no load.
func followBinlog(t *testing.T, server containers.Server) {
	config, err := server.Direct().Config()
	if err != nil {
		t.Fatal(err)
	}
	syncer := replication.NewBinlogSyncer(replication.BinlogSyncerConfig{
		ServerID: 99, Host: config.Addr, User: config.User, Password: config.Passwd,
		DisableRetrySync: true, Logger: slog.New(slog.DiscardHandler),
	})
	t.Cleanup(syncer.Close)
	stream, err := syncer.StartSync(binlog.Position{})
	if err == nil {
		_, err = stream.GetEvent(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
}

// filled starts a server with a table of 32,768 rows and 18 MB, none of it in the buffer pool.
func filled(t *testing.T, version string) containers.Server {
	server, err := servertest.BackendVersion(t, version).Start(t.Context(), containers.Shape{}, containers.Dataset{
		Key: "32768 rows for the probe",
		Fill: func(_ context.Context, server containers.Server) error {
			db := servertest.Open(t, server.Direct())
			defer db.Close()
			servertest.Exec(t, db, "CREATE TABLE t (id INT PRIMARY KEY, n INT, pad CHAR(255), pad2 CHAR(255)) CHARSET latin1",
				"INSERT INTO t VALUES (1, 0, '', '')")
			for rows := 1; rows < 32768; rows *= 2 {
				servertest.Exec(t, db, fmt.Sprintf("INSERT INTO t SELECT id + %d, 0, '', '' FROM t", rows))
			}
			// Or InnoDB would do it in the background, during a test.
			servertest.Exec(t, db, "ANALYZE TABLE t")
			return nil
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	return server
}

func TestCountsWhatTheServerDid(t *testing.T) {
	for _, version := range servertest.Versions() {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			server := filled(t, version)
			db := servertest.Open(t, server.Endpoint())
			p := start(t, server)
			if notes := p.Unmeasured(); notes != nil {
				t.Errorf("our own server should be fully measured: %v", notes)
			}

			idle, _ := measure(t, p, func() { time.Sleep(600 * time.Millisecond) })
			within(t, idle, "db.load_mean", 0, 0.001)
			within(t, idle, "db.rows_read", 0, 0)
			within(t, idle, "db.net_bytes", 0, 100)
			within(t, idle, "db.binlog_bytes", 0, 0)
			if len(idle) != 15 {
				t.Errorf("got %d metrics, want all 15: %v", len(idle), idle)
			}

			followBinlog(t, server)
			asleep, seconds := measure(t, p, func() { sleepers(t, db) })
			within(t, asleep, "db.load_mean", 2.9/seconds, 3.2)

			scan, _ := measure(t, p, func() { servertest.Exec(t, db, "SELECT REPEAT(n, 100) FROM t") })
			within(t, scan, "db.rows_read", 32768, 33500)
			within(t, scan, "db.net_bytes", 32768*100, 32768*110)
			within(t, scan, "db.cpu_seconds", 0.001, 10)

			locked, _ := measure(t, p, func() { deadlockThenTimeOut(t, db) })
			within(t, locked, "db.deadlocks", 1, 1)
			within(t, locked, "db.lock_timeouts", 1, 1)
			within(t, locked, "db.lock_waits", 2, 3)
			within(t, locked, "db.lock_wait_seconds", 0.9, 30)

			if got := len(p.Series()); got != 7 {
				t.Errorf("got %d timelines, want 7", got)
			}
		})
	}
}

func deadlockThenTimeOut(t *testing.T, db *sql.DB) {
	var txs [2]*sql.Tx
	lock := func(tx, id int) error {
		_, err := txs[tx].Exec(fmt.Sprintf("UPDATE t SET n = n + 1 WHERE id = %d", id))
		return err
	}
	for i := range txs {
		var err error
		if txs[i], err = db.Begin(); err != nil {
			t.Fatal(err)
		}
		defer txs[i].Rollback() //nolint:errcheck // The victim has nothing to roll back.
		if err := lock(i, i+1); err != nil {
			t.Fatal(err)
		}
	}
	crossed := make(chan error)
	go func() { crossed <- lock(0, 2) }()
	if err := errors.Join(lock(1, 1), <-crossed); err == nil {
		t.Fatal("no deadlock")
	}
	conn, err := db.Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err = conn.ExecContext(t.Context(), "SET innodb_lock_wait_timeout = 1"); err == nil {
		_, err = conn.ExecContext(t.Context(), "DELETE FROM t WHERE id = 1")
	}
	if err == nil || !strings.Contains(err.Error(), "1205") {
		t.Fatalf("got %v, want a lock timeout", err)
	}
}

func TestPagesThatAJobLeavesDirtyAreWrittenBeforeItIsSettled(t *testing.T) {
	for _, version := range []string{servertest.Default, "mariadb"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			server := filled(t, version)
			db := servertest.Open(t, server.Endpoint())
			const flushing = "SELECT CONCAT_WS(' ', @@innodb_io_capacity, @@innodb_io_capacity_max, @@innodb_max_dirty_pages_pct, @@innodb_max_dirty_pages_pct_lwm)"
			settings := servertest.Value[string](t, db, flushing)
			// An idle MySQL flushes by itself, so there must be traffic.
			traffic, stop := context.WithCancel(t.Context())
			defer stop()
			go func() {
				for ; traffic.Err() == nil; time.Sleep(5 * time.Millisecond) {
					_, _ = db.Exec("UPDATE t SET n = n + 1 WHERE id = 1")
				}
			}()
			p := start(t, server)
			trigger := mark(t, p)

			reader, err := db.Begin()
			if err != nil {
				t.Fatal(err)
			}
			if _, err := reader.Exec("SELECT n FROM t WHERE id = 2"); err != nil {
				t.Fatal(err)
			}
			// Every page changes, but the logs stay small.
			servertest.Exec(t, db, "DELETE FROM t WHERE id % 20 = 0")
			if settled, err := p.WaitSettled(t.Context(), trigger, 500*time.Millisecond); settled || err != nil {
				t.Errorf("got %v, %v while a read view held purge back", settled, err)
			}
			if err := reader.Commit(); err != nil {
				t.Fatal(err)
			}
			if settled, err := p.WaitSettled(t.Context(), trigger, time.Minute); !settled {
				t.Fatalf("not settled: %v", err)
			}
			metrics := p.Metrics(trigger, mark(t, p))
			// The table's 18 MB, twice for the doublewrite buffer.
			within(t, metrics, "db.disk_write_bytes", 30e6, 1e12)
			within(t, metrics, "db.disk_read_bytes", 15e6, 1e9)
			if got := servertest.Value[string](t, db, flushing); got != settings {
				t.Errorf("flushing settings: got %s, want %s again", got, settings)
			}
		})
	}
}

// borrowed is a server as someone else's account sees it.
type borrowed struct {
	containers.Server
	endpoint containers.Endpoint
}

func (b borrowed) Direct() containers.Endpoint      { return b.endpoint }
func (b borrowed) Facts() containers.Facts          { return containers.Facts{} }
func (b borrowed) Usage() (containers.Usage, error) { return containers.Usage{}, nil }

func TestOnAnotherServer(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	admin := servertest.Open(t, server.Direct())
	servertest.Exec(t, admin, "CREATE USER plain", "GRANT ALL ON contend.* TO plain")
	plain, err := server.Direct().With(func(config *mysql.Config) { config.User, config.Passwd = "plain", "" })
	if err != nil {
		t.Fatal(err)
	}

	privileged := start(t, borrowed{server, server.Direct()})
	idle, _ := measure(t, privileged, func() { time.Sleep(600 * time.Millisecond) })
	within(t, idle, "db.load_mean", 0, 0.001)
	privileged.Stop()

	p := start(t, borrowed{server, plain})
	metrics, seconds := measure(t, p, func() { sleepers(t, servertest.Open(t, plain)) })
	within(t, metrics, "db.load_mean", 1.5/seconds, 3.01)
	for _, name := range []string{"db.cpu_seconds", "db.disk_read_bytes", "db.deadlocks", "db.binlog_bytes", "db.history_length_peak"} {
		if value, ok := metrics[name]; ok {
			t.Errorf("%s: got %v, want it absent", name, value)
		}
	}
	if p.Unmeasured() == nil {
		t.Error("sampled load is not mentioned")
	}

	own := start(t, server)
	if err := syscall.Kill(server.Facts().PID, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	<-server.Stopped()
	if _, err := p.Mark(); !errors.Is(err, probe.ErrLost) {
		t.Errorf("got %v, want ErrLost", err)
	}
	if _, err := own.Mark(); err == nil || !strings.Contains(err.Error(), "was killed") {
		t.Errorf("got %v, want the server's own cause of death", err)
	}
}

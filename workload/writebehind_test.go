package workload

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/scenarios"
)

// buffered is one connection's requests in front of a writeBehind. Request n adds
// n + 0.1 to the key n % keys, and notes n.
type buffered struct {
	*testing.T
	*fake
	*writeBehind
	requests *session
}

func newBuffered(t *testing.T, f *fake, keys int, spec string) buffered {
	f.origin = time.Now()
	plan := planWith(t, "traffic.write_behind="+spec, fmt.Sprintf(`traffic.transactions.read={let: {id: request %% %d, amount: request + 0.1}, steps: [
		{sql: "UPDATE t SET n = n + :amount, latest = :request WHERE id = :id", behind: {key: id, sum: amount, last: request}}, SELECT 1]}`, keys))
	w, err := newWriteBehind(t.Context(), f, plan)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(w.close)
	w.start()
	s, _ := newSession(t.Context(), f, plan, 1)
	s.behind = w
	return buffered{t, f, w, s}
}

func (b buffered) send(numbers ...uint64) (err error) {
	for _, n := range numbers {
		var u unit
		u.request(b.plan.Transactions[0], n)
		err = b.requests.perform(b.Context(), &u)
	}
	return err
}

// require finishes, and wants these writes to have been sent, with their amount, note and key.
func (b buffered) require(metrics results.Metrics, writes ...string) {
	b.Helper()
	if err := b.finish(); err != nil {
		b.Fatal(err)
	}
	var sent []string
	for _, line := range b.log {
		if args, ok := strings.CutPrefix(line, "read.1"); ok {
			sent = append(sent, args)
		}
	}
	if diff := cmp.Diff(writes, sent); diff != "" {
		b.Error(diff)
	}
	got := results.Metrics{}
	b.report(got)
	for name, want := range metrics {
		near(b.T, got, results.Metrics{"write_behind." + name: want})
	}
}

// failing answers a step with the errors in turn, and then as if all were well.
func failing(label string, kinds ...Failure) *fake {
	return &fake{serve: func(_ *fake, s *scenarios.Statement, _ []scenarios.Value) (time.Duration, Reply, error) {
		if s.Label != label || len(kinds) == 0 {
			return 0, Reply{}, nil
		}
		kind := kinds[0]
		kinds = kinds[1:]
		return 0, Reply{}, &ServerError{Kind: kind, Message: "no"}
	}}
}

func TestWriteBehind(t *testing.T) {
	inBubble(t, "merges by key, adds exactly, and flushes on time in key order", func(t *testing.T) {
		b := newBuffered(t, &fake{}, 2, "{every: 300ms}")
		_ = b.send(1, 2, 3, 5)
		time.Sleep(time.Second)
		_ = b.send(7)
		b.require(results.Metrics{"writes": 5, "merged": 2, "flushed": 3, "flushes": 2, "loss_window_seconds": 0.3, "loss_window_writes": 4},
			"[2.1 2 0]", "[9.3 5 1]", "[7.1 7 1]")
	})
	inBubble(t, "flushes a full batch at once", func(t *testing.T) {
		b := newBuffered(t, &fake{}, 9, "{every: 1h, batch: 2}")
		_ = b.send(1, 2, 3)
		time.Sleep(time.Second)
		b.require(results.Metrics{"flushes": 2, "loss_window_seconds": 1}, "[1.1 1 1]", "[2.1 2 2]", "[3.1 3 3]")
	})
	inBubble(t, "keeps nothing of an attempt that was rolled back", func(t *testing.T) {
		b := newBuffered(t, failing("read.2", Rejected, Conflict), 1, "{every: 1s}")
		_ = b.send(1, 2)
		b.require(results.Metrics{"writes": 1}, "[2.1 2 0]")
	})
	inBubble(t, "repeats a failed flush", func(t *testing.T) {
		b := newBuffered(t, failing("read.1", Conflict, Disconnected, Conflict), 1, "{every: 1s}")
		_ = b.send(1)
		b.require(results.Metrics{"flushed": 1, "retries": 3}, slices.Repeat([]string{"[1.1 1 0]"}, 4)...)
	})
	inBubble(t, "holds requests back at its limit", func(t *testing.T) {
		b := newBuffered(t, &fake{serve: func(_ *fake, s *scenarios.Statement, _ []scenarios.Value) (time.Duration, Reply, error) {
			return map[string]time.Duration{"read.1": time.Second}[s.Label], Reply{}, nil
		}}, 9, "{every: 1h, limit: 1, batch: 1}")
		_ = b.send(1, 2, 3, 4)
		b.require(results.Metrics{"blocked_seconds": 3, "loss_window_writes": 2}, "[1.1 1 1]", "[2.1 2 2]", "[3.1 3 3]", "[4.1 4 4]")
	})
}

func TestWritesThatCannotBeFlushedEndTheTrial(t *testing.T) {
	for want, f := range map[string]*fake{
		"rejects this write when it is flushed":  failing("read.1", Rejected),
		"1 buffered writes could not be flushed": failing("read.1", slices.Repeat([]Failure{Conflict}, 1000)...),
		"neither repeated nor dropped":           {},
	} {
		inBubble(t, want, func(t *testing.T) {
			b := newBuffered(t, f, 1, "{every: 1s}")
			if _ = b.send(1); f.serve == nil {
				f.commit = &ServerError{Kind: Disconnected}
			}
			if err := b.finish(); !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestTheTrafficEndsWithAllItsWritesFlushed(t *testing.T) {
	inBubble(t, "none is due before the end", func(t *testing.T) {
		f := &fake{}
		trial := measure(t, f, planWith(t, "traffic.write_behind.every=1h",
			`traffic.transactions.read={let: {id: 7, n: 1}, steps: [{sql: "UPDATE t SET n = n + :n WHERE id = :id", behind: {key: id, sum: n}}]}`))
		// 13 s at 100 requests a second, of which the last may be due at the very end.
		if log := strings.Join(f.log, " "); log != "begin read.1[1300 7] commit" && log != "begin read.1[1299 7] commit" {
			t.Errorf("sent %s", log)
		}
		near(t, trial.Metrics, results.Metrics{"traffic.committed": 1000})
	})
}

// slowCommits is a server on which a request's commit takes effect at once, and is answered after 700 ms.
type slowCommits struct {
	*fake
	committed atomic.Int64
}

type slowCommit struct {
	fakeConn
	server  *slowCommits
	flushes bool
}

func (s *slowCommits) Connect(ctx context.Context) (Conn, error) {
	return &slowCommit{fakeConn: fakeConn{s.fake, ctx}, server: s}, nil
}

func (c *slowCommit) Begin(name string) error { c.flushes = name == FlushName; return nil }

func (c *slowCommit) Commit() error {
	if c.flushes {
		return nil
	}
	if c.server.committed.Add(1); pause(c.life, 700*time.Millisecond) != nil {
		return &ServerError{Kind: Disconnected}
	}
	return nil
}

func TestTheEndOfAnOverloadedTrialLosesNoWrite(t *testing.T) {
	inBubble(t, "every connection is committing", func(t *testing.T) {
		server := &slowCommits{fake: &fake{origin: time.Now()}}
		traffic, err := NewTraffic(t.Context(), server, planWith(t, "traffic.write_behind.every=1h",
			`traffic.transactions.read={let: {id: 7, n: 1}, steps: [{sql: "UPDATE t SET n = n + :n WHERE id = :id", behind: {key: id, sum: n}}, DO 1]}`), 1)
		if err != nil {
			t.Fatal(err)
		}
		traffic.Start()
		time.Sleep(5 * time.Second)
		_, err = traffic.Finish(time.Second)
		if want := fmt.Sprintf("read.1[%d 7]", server.committed.Load()); err != nil || !slices.Contains(server.log, want) {
			t.Errorf("the last flush was %s (%v), want %s", server.log[len(server.log)-1], err, want)
		}
	})
}

func TestValuesThatWouldMergeWronglyAreRefused(t *testing.T) {
	for let, want := range map[string]string{
		"id: 1, a: 0.25, b: 2":  "",
		"id: 1, a: 0.125, b: 2": ":a is 0.125 and its column keeps 2 decimals",
		"id: 1, a: 1, b: 0.5":   ":b is 0.5 and its column keeps 0 decimals",
		"id: 'nil', a: 1, b: 2": ":id is NULL",
	} {
		plan := planWith(t, "traffic.write_behind.every=1s", `tables.t={ddl: "CREATE TABLE t (id INT UNIQUE, a DECIMAL(9,2), b INT)", rows: 0}`,
			`traffic.transactions.read={let: {`+let+`}, steps: [{behind: {key: id, sum: [a, b]},
			sql: "INSERT INTO t VALUES (:id, :a, :b) ON DUPLICATE KEY UPDATE a = a + :a, b = b + VALUES(b)"}]}`)
		s, err := newSession(t.Context(), &fake{}, plan, 1)
		if err != nil {
			t.Fatal(err)
		}
		if err = plan.Bind(s.scope, plan.Transactions[0].Let); err == nil {
			err = s.putBehind(plan.Transactions[0].Steps[0])
		}
		if s.close(); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", let, err, want)
		}
	}
}

package replica

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/containers/servertest"
)

func TestLagIsTheAgeOfTheOldestChangeNotApplied(t *testing.T) {
	at := func(ms int) time.Time { return time.UnixMilli(int64(ms)) }
	log := history{{at(0), position{"b.9", 100}}, {at(100), position{"b.9", 100}}, {at(200), position{"b.9", 500}}, {at(300), position{"b.10", 4}}}
	for _, c := range []struct {
		applied position
		ms      time.Duration
	}{{position{"b.9", 50}, 300}, {position{"b.9", 100}, 200}, {position{"b.9", 400}, 125}, {position{"b.9", 500}, 50}, {position{"b.10", 4}, 0}} {
		if got := log.lag(c.applied, at(300)); got != c.ms*time.Millisecond {
			t.Errorf("at %v: got %v, want %d ms", c.applied, got, c.ms)
		}
	}
}

func TestAReplicaThatIsHeldUpLagsAndOneThatBreaksSaysSo(t *testing.T) {
	backend, ctx := servertest.Backend(t), t.Context()
	shape := containers.Shape{Source: true}
	source, err := backend.Start(ctx, shape, containers.Dataset{})
	if err != nil {
		t.Fatal(err)
	}
	r, err := Start(ctx, backend, source, shape, containers.Dataset{})
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	if !strings.Contains(source.Endpoint().DSN, "@unix(") {
		t.Errorf("the source is reached at %s, unlike a server without a replica", source.Endpoint())
	}
	primary, copied := servertest.Open(t, source.Direct()), servertest.Open(t, r.Direct())
	catchUp := func() {
		t.Helper()
		if err := r.CatchUp(ctx); err != nil {
			t.Fatal(err)
		}
	}
	servertest.Exec(t, primary, "CREATE TABLE t (id INT PRIMARY KEY, n INT)", "INSERT INTO t VALUES (1, 0)")
	catchUp()
	broken, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	watch := r.Watch(ctx, fail)
	defer watch.Stop()

	holder, err := copied.BeginTx(ctx, nil)
	if err == nil {
		_, err = holder.ExecContext(ctx, "SELECT n FROM t FOR UPDATE")
	}
	if err != nil {
		t.Fatal(err)
	}
	servertest.Exec(t, primary, "UPDATE t SET n = 1")
	for watch.Lag() < 500*time.Millisecond && broken.Err() == nil {
		time.Sleep(Interval)
	}
	if err := holder.Rollback(); err != nil {
		t.Fatal(err)
	}
	if catchUp(); servertest.Value[int](t, copied, "SELECT n FROM t") != 1 {
		t.Error("it caught up without the update")
	}
	for watch.Lag() > 0 && broken.Err() == nil {
		time.Sleep(Interval)
	}

	servertest.Exec(t, copied, "DELETE FROM t")
	servertest.Exec(t, primary, "UPDATE t SET n = 2")
	if <-broken.Done(); !strings.Contains(context.Cause(broken).Error(), "replication stopped") {
		t.Errorf("got %v", context.Cause(broken))
	}
}

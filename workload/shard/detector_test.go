package shard

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/contend-lab/contend/containers/servertest"
	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/workload"
)

const codeLockTimeout, codeDeadlock = 1205, 1213

// codes gives the numbers of the conflicts among the outcomes, which must otherwise be commits.
func codes(t testing.TB, outcomes ...<-chan error) (found []int) {
	t.Helper()
	for _, outcome := range outcomes {
		if err := <-outcome; workload.Is(err, workload.Conflict) {
			conflict, _ := errors.AsType[*workload.ServerError](err)
			found = append(found, conflict.Code)
		} else {
			must(t, err)
		}
	}
	return found
}

func aDeadlockAcrossShardsHasOneVictim(t *testing.T, b *bank) {
	r := b.teller(t).started()
	x, y := r.on[0][0], r.on[1][0]
	light, heavy := r.begin(r.connect(), x), r.begin(r.connect(), y)
	must(t, errors.Join(r.exec(heavy, take, r.on[1][1]), r.exec(heavy, give, r.on[1][2])))
	lightEnd := r.finish(light, y)
	b.awaitWaits(t, 1, 1)
	// It has changed nothing, but it only queues behind the cycle.
	bystander := r.connect()
	queued := make(chan error, 1)
	go func() { queued <- r.exec(bystander, lock, y) }()
	b.awaitWaits(t, 1, 2)

	if got := codes(t, r.finish(heavy, x), queued); got != nil {
		t.Errorf("the heavier transfer or the bystander failed with %v", got)
	}
	if got := codes(t, lightEnd); !slices.Equal(got, []int{codeDeadlock}) {
		t.Fatalf("the lighter transfer ended with %v, want a deadlock", got)
	}
	must(t, <-r.finish(r.begin(light, x), y))
	groups, err := r.Deadlocks()
	if err != nil || len(groups) != 1 || groups[0].Count != 1 || len(groups[0].Cycle) != 2 || groups[0].Cycle[0].Step != "transfer.2" {
		t.Errorf("got the deadlocks %+v and %v, want one between two of transfer.2", groups, err)
	}
	b.requireWhole(t)
}

// The lock on a row that is not committed yet is made by its first waiter, under that one's name.
func aCycleThroughANewRowAndAForeignSessionIsFound(t *testing.T, b *bank) {
	r := b.teller(t).started()
	fresh := 5000
	for shard, _ := r.plan.Shards.Of(fresh); shard != 0; shard, _ = r.plan.Shards.Of(fresh) {
		fresh++
	}
	x, y := r.on[0][0], r.on[1][0]
	inserter, other := r.connect(), r.begin(r.connect(), y)
	must(t, inserter.Begin("transfer"))
	must(t, errors.Join(r.exec(inserter, visit, fresh, fresh), r.exec(inserter, take, r.on[0][1])))
	foreign, err := b.dbs[0].BeginTx(t.Context(), nil)
	must(t, err)
	foreignEnd := make(chan error, 1)
	go func() {
		_, first := foreign.Exec("SELECT 1 FROM accounts WHERE id = ? FOR UPDATE", x)
		_, second := foreign.Exec("SELECT 1 FROM visits WHERE id = ? FOR UPDATE", fresh)
		foreignEnd <- errors.Join(first, second, foreign.Rollback())
	}()
	b.awaitWaits(t, 0, 1)
	if got := codes(t, r.finish(other, x), r.finish(inserter, y), foreignEnd); !slices.Equal(got, []int{codeDeadlock}) {
		t.Errorf("got the conflicts %v, want one deadlock", got)
	}
	b.requireWhole(t)
}

func withoutTheDetectorItTakesTheLockTimeout(t *testing.T, b *bank) {
	for _, db := range b.dbs {
		servertest.Exec(t, db, "SET GLOBAL innodb_lock_wait_timeout = 1")
		defer servertest.Exec(t, db, "SET GLOBAL innodb_lock_wait_timeout = DEFAULT")
	}
	r := b.teller(t, "shards.detector=false").started()
	x, y := r.on[0][0], r.on[1][0]
	one, two := r.begin(r.connect(), x), r.begin(r.connect(), y)
	if got := codes(t, r.finish(one, y), r.finish(two, x)); len(got) == 0 || slices.Max(got) != codeLockTimeout {
		t.Errorf("got the conflicts %v, want only lock timeouts", got)
	}
	b.requireWhole(t)
}

func plainWaitingIsNeverCancelled(t *testing.T, b *bank) {
	r := b.teller(t)
	var looks atomic.Int64
	r.around = func(_ int, step string, do func() error) error {
		if step == "waits" {
			looks.Add(1)
		}
		return do()
	}
	r.started()
	// A chain that crosses shards twice, and ends at a transaction that only takes its time.
	x, y, z := r.on[0][0], r.on[1][0], r.on[0][1]
	slow, middle, last := r.begin(r.connect(), x), r.begin(r.connect(), y), r.begin(r.connect(), z)
	middleEnd, lastEnd := r.finish(middle, x), r.finish(last, y)
	await(t, "the detector to look many times", func() bool { return looks.Load() >= 20 })
	if got := codes(t, r.finish(slow, r.on[1][1]), middleEnd, lastEnd); got != nil {
		t.Errorf("waiting ended in the conflicts %v", got)
	}
	b.requireWhole(t)
}

func aStormOfTransfersLosesNoPoints(t *testing.T, b *bank) {
	r := b.teller(t, "traffic.duration=1h").started()
	traffic, err := workload.NewTraffic(t.Context(), r, r.plan, 1)
	must(t, err)
	defer traffic.Close()
	traffic.Start()
	await(t, "deadlocks and commits", func() bool {
		m := r.Metrics()
		return m["shards.global_deadlocks"] >= 20 && m["shards.two_phase_commits"] >= 20
	})
	traffic.EndMeasured()
	recorder, err := traffic.Finish(r.plan.Spec.Traffic.Drain.Get() * 4)
	must(t, err)
	trial := results.Trial{Metrics: results.Metrics{}, Series: results.Series{}}
	recorder.Report(&trial)
	if lost, _ := trial.Metrics.Lost("traffic"); lost > 0 || trial.Errors != nil {
		t.Errorf("%v requests were lost: %+v", lost, trial.Errors)
	}
	b.requireWhole(t)
}

func TestOnlyACycleThatCrossesShardsIsTheDetectors(t *testing.T) {
	for _, c := range []struct {
		name    string
		shards  []int
		holders [][]int
		want    []int
	}{
		{"a chain", []int{0, 1, 0}, [][]int{{1}, {2}, nil}, nil},
		{"a cycle on one shard, with a waiter from another", []int{0, 0, 1}, [][]int{{1}, {0}, {0}}, nil},
		{"three shards", []int{0, 1, 2}, [][]int{{1}, {2}, {0}}, []int{0, 1, 2}},
		{"a queue behind a cycle", []int{1, 0, 1, 1}, [][]int{{1}, {2}, {0, 1, 3}, {0, 1}}, []int{1, 2}},
	} {
		g := graph{holders: c.holders}
		for i, shard := range c.shards {
			g.waiters = append(g.waiters, waiter{activity: activity{shard: shard, spans: len(c.shards) < 4 || i == 1 || i == 2}})
		}
		if got := g.cycle(); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}

package shard

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	mysqldriver "github.com/go-sql-driver/mysql"

	"github.com/contend-lab/contend/containers/servertest"
	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/workload"
	"github.com/contend-lab/contend/workload/mysql"
)

func TestOnRealServers(t *testing.T) {
	b := newBank(t)
	for _, test := range []struct {
		name string
		run  func(*testing.T, *bank)
	}{
		{"answers are those of one server", answersAreThoseOfOneServer},
		{"random queries are refused or answered as by one server", randomQueriesAreRefusedOrRight},
		{"keys that cannot be routed are refused", keysThatCannotBeRoutedAreRefused},
		{"only writes on several shards take two phases", onlyWritesOnSeveralShardsTakeTwoPhases},
		{"a deadlock across shards has one victim", aDeadlockAcrossShardsHasOneVictim},
		{"a cycle through a new row and a foreign session is found", aCycleThroughANewRowAndAForeignSessionIsFound},
		{"without the detector it takes the lock timeout", withoutTheDetectorItTakesTheLockTimeout},
		{"plain waiting is never cancelled", plainWaitingIsNeverCancelled},
		{"a storm of transfers loses no points", aStormOfTransfersLosesNoPoints},
		{"a failed prepare undoes all", aFailedPrepareUndoesAll},
		{"a new router finishes what an old one decided", aNewRouterFinishesWhatAnOldOneDecided},
		{"killing a shard between prepare and commit", killingAShardBetweenPrepareAndCommit},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, b) })
	}
}

// unsharded connects to a database that was loaded with all the rows.
func (b *bank) unsharded(t *testing.T) workload.Conn {
	t.Helper()
	endpoint, err := b.servers[0].Direct().With(func(config *mysqldriver.Config) { config.DBName = "whole" })
	must(t, err)
	if _, err := b.dbs[0].ExecContext(t.Context(), "CREATE DATABASE whole"); err == nil {
		must(t, mysql.Load(t.Context(), endpoint, bankPlan(t), func(int64) {}))
	}
	single, err := mysql.NewEnv(endpoint).Connect(t.Context())
	must(t, err)
	t.Cleanup(func() { single.Close() })
	return single
}

func answersAreThoseOfOneServer(t *testing.T, b *bank) {
	r, single := b.teller(t), b.unsharded(t)
	alike, scope, routed := r.plan.Transactions[2], r.plan.NewScope(1), r.connect()
	must(t, r.plan.Bind(scope, alike.Let))
	for _, step := range alike.Steps {
		args, err := workload.Arguments(r.plan, scope, step.SQL, nil)
		must(t, err)
		var replies [2]workload.Reply
		var rows [2][][]scenarios.Value
		for i, c := range []workload.Conn{single, routed} {
			replies[i], err = c.Exec(step.SQL, args)
			if replies[i].First = slices.Clone(replies[i].First); err == nil && step.SQL.Reads() {
				_, err = c.Scan(step.SQL, args, func(row []scenarios.Value) { rows[i] = append(rows[i], row) })
			}
			must(t, err)
		}
		if replies[0].Rows == 0 || !reflect.DeepEqual(replies[0], replies[1]) || !reflect.DeepEqual(rows[0], rows[1]) {
			t.Errorf("%s\none server: %+v, %.200s\nshards:     %+v, %.200s", step.SQL.Text, replies[0], fmt.Sprint(rows[0]), replies[1], fmt.Sprint(rows[1]))
		}
	}
}

func keysThatCannotBeRoutedAreRefused(t *testing.T, b *bank) {
	r := b.teller(t)
	c := r.connect()
	must(t, r.exec(c, byID, r.on[0][0]))
	must(t, r.exec(c, lastInsert, r.on[0][1]))
	for want, err := range map[string]error{
		"ran on another shard": r.exec(c, lastInsert, r.on[1][0]),
		`"seven" is not one`:   r.exec(c, byID, "seven"),
	} {
		if !workload.Is(err, workload.Rejected) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal that says %q", err, want)
		}
	}
}

func onlyWritesOnSeveralShardsTakeTwoPhases(t *testing.T, b *bank) {
	r := b.teller(t)
	c := r.connect()
	prepares := func() (n int) {
		for _, db := range b.dbs {
			n += servertest.Value[int](t, db, "SELECT count_star FROM performance_schema.events_statements_summary_global_by_event_name WHERE event_name = 'statement/sql/xa_prepare'")
		}
		return n
	}
	before := prepares()
	must(t, <-r.finish(r.begin(c, r.on[0][0]), r.on[0][1]))
	// It locks on the first shard, and writes only on the second.
	must(t, c.Begin("transfer"))
	must(t, errors.Join(r.exec(c, lock, r.on[0][0]), r.exec(c, byCard, 1), r.exec(c, take, r.on[1][0])))
	must(t, <-r.finish(c, r.on[1][1]))
	must(t, <-r.finish(r.begin(c, r.on[1][0]), r.on[0][0]))

	m := r.Metrics()
	got := []float64{float64(prepares() - before), m["shards.one_phase_commits"], m["shards.two_phase_commits"], m["shards.pruned_statements"], m["shards.scattered_statements"]}
	if want := []float64{1, 2, 1, 7, 1}; !slices.Equal(got, want) {
		t.Errorf("prepares, commits in one and in two phases, pruned and scattered statements: got %v, want %v", got, want)
	}
	for _, name := range []string{"one_phase_ms", "two_phase_ms", "pruned_ms", "scattered_ms"} {
		if m["shards."+name] <= 0 {
			t.Errorf("shards.%s is %v", name, m["shards."+name])
		}
	}
	b.requireWhole(t)
	r.started()
	await(t, "the decision to be forgotten", func() bool {
		return servertest.Value[int](t, b.dbs[1], "SELECT COUNT(*) FROM "+LogTable+" WHERE id LIKE '"+r.epoch+"%'") == 0
	})
}

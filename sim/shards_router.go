package sim

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/workload"
	"github.com/contend-lab/contend/workload/mysql"
	"github.com/contend-lab/contend/workload/shard"
)

// router is the shard router on a cluster's real servers. A nil one, for a plan
// without shards, does nothing.
type router struct {
	*shard.Router
	envs []*mysql.Env
	// stop is nil until it has started.
	stop func()
}

func newRouter(host shard.Host, servers []containers.Server, plan *scenarios.Plan) *router {
	r := new(router)
	var shards []shard.Server
	for _, member := range servers {
		env := mysql.NewEnv(member.Endpoint())
		r.envs, shards = append(r.envs, env), append(shards, shard.MySQL(env))
	}
	r.Router = shard.New(host, plan, shards)
	return r
}

func (r *router) start(ctx context.Context) (err error) {
	if r != nil {
		r.stop, err = r.Start(ctx)
	}
	return err
}

func (r *router) begin() {
	if r != nil {
		r.Begin()
	}
}

func (r *router) end() {
	if r != nil {
		r.End()
	}
}

// report adds the router's metrics to a trial that has its servers' own, and the
// deadlocks that no server saw to theirs.
func (r *router) report(t *trial) {
	if r == nil {
		return
	}
	m := t.out.Metrics
	maps.Copy(m, r.Metrics())
	m["shards.copies"] = float64(t.plan.Spec.Shards.Copies)
	groups, blind := r.Deadlocks()
	if blind != nil {
		t.invalid("the deadlock detector could not do its work: %v", blind)
	}
	if _, counted := m["db.deadlocks"]; counted {
		m["db.deadlocks"] += m["shards.global_deadlocks"]
	}
	if count := int(m["shards.global_deadlocks"]); t.out.Locks != nil {
		t.out.Locks.Add(&results.Locks{Deadlocks: groups, Captured: count, Counted: count})
	}
	timeline := t.out.Series[results.SeriesDeadlocks]
	baselineAt, triggerAt := workload.Timeline(t.plan.Spec)
	for _, at := range r.Broken() {
		if _, counted := m["baseline.db.deadlocks"]; counted && at >= baselineAt && at < triggerAt {
			m["baseline.db.deadlocks"]++
		}
		if len(timeline) > 0 {
			i := slices.IndexFunc(timeline, func(p results.Point) bool { return p[0] >= at.Seconds() })
			timeline[(i+len(timeline))%len(timeline)][1]++
		}
	}
}

// close follows the closing of all its connections. With settle, it leaves no
// statement running and no transaction prepared, as an audit needs.
func (r *router) close(ctx context.Context, settle bool) error {
	if r.stop != nil {
		r.stop()
	}
	if !settle {
		return nil
	}
	// First, so that no prepare is still under way when recovery looks.
	var errs []error
	for _, env := range r.envs {
		errs = append(errs, env.Close())
	}
	return errors.Join(append(errs, r.Recover(ctx))...)
}

// rehearseOn tries a plan's SQL on its server, or through the router on its shards.
func rehearseOn(ctx context.Context, server containers.Server, plan *scenarios.Plan) (found int, err error) {
	if plan.Shards == nil {
		return mysql.Rehearse(ctx, server.Direct(), plan)
	}
	host := mysql.NewEnv(server.Direct())
	defer host.Close()
	found, err = workload.Rehearse(ctx, newRouter(host, members(server), plan), plan, shard.Inspector(mysql.Inspect))
	return found, mysql.Blame(plan, err)
}

package sim

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/contend-lab/contend/offload"
	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/workload"
	"github.com/contend-lab/contend/workload/mysql"
)

// analysts runs a trial's analytical queries through its measured window. A nil
// one, for a plan that has none, does nothing.
type analysts struct {
	*windows
	streams *workload.Analytics
	sources []workload.Source
	// primary is apart from the traffic's, so that a query can be killed while the traffic goes on.
	primary *mysql.Env
	conns   []workload.Conn

	// asking ends with the window, and running when queries are no longer waited for.
	asking, running context.Context
	stopAsking, cut context.CancelFunc
	// done is closed once the fields after it are set. It is nil before begin.
	done              chan struct{}
	followed          offload.Outcome
	askErr, followErr error
}

// openAnalysts connects the streams. The result must be closed, even after an error.
func (w *windows) openAnalysts(ctx context.Context) (*analysts, error) {
	if w.plan.Analytics == nil {
		return nil, nil
	}
	a := &analysts{windows: w, streams: workload.NewAnalytics(w.env, w.plan, w.out.Round), primary: mysql.NewEnv(w.server.Endpoint())}
	a.running, a.cut = context.WithCancel(ctx)
	a.asking, a.stopAsking = context.WithCancel(a.running)
	for range w.plan.Spec.Analytics.Streams {
		if w.plan.AnalyticsOnOLAP() {
			a.sources = append(a.sources, w.offload.Source(a.running))
			continue
		}
		conn, err := a.primary.Connect(workload.ForAnalytics(a.running, w.plan))
		if err != nil {
			return a, err
		}
		a.conns, a.sources = append(a.conns, conn), append(a.sources, w.traffic.Cures().Admitted(a.running, workload.Primary(a.primary, conn, w.plan)))
	}
	return a, nil
}

// begin starts the streams. The syncs start only now too, so that the baseline
// holds none of their cost; the streams wait for the first, which catches up.
func (a *analysts) begin() {
	if a == nil {
		return
	}
	a.done = make(chan struct{})
	go func() {
		defer close(a.done)
		if a.plan.AnalyticsOnOLAP() {
			following, stop := context.WithCancel(a.running)
			ready, ended := make(chan struct{}), make(chan struct{})
			go func() {
				defer close(ended)
				defer a.stopAsking()
				a.followed, a.followErr = a.offload.Follow(following, func() { close(ready) })
			}()
			defer func() {
				stop()
				<-ended
			}()
			select {
			case <-ready:
			case <-ended:
				a.askErr = errors.New("the first delta sync outlasted the window and the drain")
				return
			}
		}
		a.askErr = a.streams.Run(a.asking, a.running, a.sources)
	}()
}

// endAt lets no query begin after that time.
func (a *analysts) endAt(end time.Duration) {
	if a != nil {
		time.AfterFunc(end-a.env.Now(), a.stopAsking)
	}
}

// finish gives the queries in progress the drain's time to complete, kills the
// rest, and records them all.
func (a *analysts) finish() error {
	if a == nil {
		return nil
	}
	select {
	case <-a.done:
	case <-time.After(a.plan.Spec.Traffic.Drain.Get()):
	}
	if err := cmp.Or(a.close(), a.followErr); err != nil {
		return err
	}
	if _, mistake := errors.AsType[*scenarios.Error](a.askErr); mistake || workload.Is(a.askErr, workload.Rejected) {
		return a.askErr
	} else if a.askErr != nil {
		a.invalid("the analytical queries could not go on: %v", a.askErr)
	}
	a.absorb(a.followed)
	m := a.out.Metrics
	a.streams.Report(m)
	if m["analytics.unfinished"] > 0 {
		a.warn("Some analytical queries were stopped at the end of the drain, so the query times are lower bounds; raise traffic.drain.")
	}
	for _, q := range a.plan.Analytics.Queries {
		if m["analytics."+q.Name+".queries"] == 0 {
			a.warn("The window ended before the query %s was asked, so the query times leave it out.", q.Name)
		}
	}
	return nil
}

// close leaves no query running on either side. It may be called again.
func (a *analysts) close() error {
	if a == nil {
		return nil
	}
	if a.cut(); a.done != nil {
		<-a.done
	}
	for _, conn := range a.conns {
		_ = conn.Close() // its socket is already cut
	}
	a.conns = nil
	return a.primary.Close()
}

func describeAnalytics(plan *scenarios.Plan) *results.Analytics {
	spec := plan.Spec.Analytics
	if spec == nil {
		return nil
	}
	a := &results.Analytics{RunOn: spec.RunOn, Streams: spec.Streams}
	if spec.Think > 0 {
		a.Think = spec.Think.Get().String()
	}
	if plan.AnalyticsOnOLAP() {
		a.SyncEvery, a.Build, a.Refresh = spec.SyncEvery.Get().String(), spec.Build, spec.Refresh
	}
	for _, q := range plan.Analytics.Queries {
		ran := q.SQL
		if plan.AnalyticsOnOLAP() {
			ran = q.OLAP
		}
		a.Queries = append(a.Queries, results.Query{Name: q.Name, SQL: ran.Text})
	}
	return a
}

// analyticsMetrics gives add the analytics.* metrics that a trial of the plan may hold.
func analyticsMetrics(plan *scenarios.Plan, add func(prefix, leaves string)) {
	if plan.Analytics == nil {
		return
	}
	const times = "queries unfinished per_second mean_ms p50_ms p99_ms max_ms"
	add("analytics", times+` freshness_seconds freshness_max_seconds storage_bytes primary_bytes olap_bytes
		built_bytes build_seconds refresh_seconds syncs`)
	for _, q := range plan.Analytics.Queries {
		add("analytics."+q.Name, times)
	}
}

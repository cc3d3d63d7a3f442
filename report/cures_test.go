package report

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/contend-lab/contend/results"
)

// cured is the legacy job, the tuned one, and the tuned one at twice the time with a change.
func cured(change func(a *results.Architecture), metrics results.Metrics) *results.Result {
	slower := tuned
	slower.name, slower.job = "delta", 2*tuned.job
	r := synthetic(3, legacy, tuned, slower)
	for i := range r.Variants {
		a := &r.Variants[i].Architecture
		a.Transactions, a.Requests = []string{"buy"}, map[string]results.Request{"buy": {Share: 1, Digest: "a"}}
	}
	change(&r.Variants[2].Architecture)
	for _, t := range r.Variants[2].Trials {
		maps.Copy(t.Metrics, metrics)
	}
	return r
}

// withAllCures gives the last variant every cure at once, in a user's worst words.
func withAllCures(r *results.Result) *results.Result {
	v := &r.Variants[len(r.Variants)-1]
	v.Architecture.Shards, v.Architecture.Cures = 2, map[results.Cure][]string{}
	for _, k := range cureKinds {
		v.Architecture.Cures[k.cure] = []string{hostile, hostile, hostile}
	}
	for i, t := range v.Trials {
		maps.Copy(t.Metrics, results.Metrics{"admission." + hostile + ".shed": 1, "write_behind.loss_window_writes": 9, "traffic.shed": 1})
		t.Series[results.SeriesBatchSize] = []results.Point{{9, 10}, {11, 20}}
		v.Trials[i].Adjustments = []results.Adjustment{{At: 9, Action: hostile, Reason: hostile}}
	}
	return r
}

func TestEveryCureIsDrawnWeighedAndCharged(t *testing.T) {
	for cure, c := range map[results.Cure]struct {
		change  func(a *results.Architecture)
		metrics results.Metrics
		said    []string
	}{
		curePace:              {func(a *results.Architecture) { a.Yield, a.Cures = "its setting", nil }, results.Metrics{"job.throttled_seconds": 7, "job.paused_seconds": 2}, []string{"stood still for 2 s of its ", "!held back for"}},
		results.CureAdaptive:  {nil, results.Metrics{"adaptive.target_ms": 9}, []string{"target 9 ms", "slow down (3 requests were slow)"}},
		results.CureAdmission: {nil, results.Metrics{"traffic.shed": 3, "admission.resource_groups": 0}, []string{"delta shed 0.05% of its requests", "CPU priority was not enforced"}},
		results.CureOffPeak:   {func(a *results.Architecture) { a.Cycle = "1 to 9/s, 6s cycle" }, nil, []string{"delta has another rate of requests (1 to 9/s, 6s cycle, against 500/s)"}},
		results.CureReplica: {func(a *results.Architecture) { a.FindOn = "replica" }, results.Metrics{"replica.lag_seconds": 2, "replica.cpu_seconds": 5},
			[]string{"a lag of up to 2 s", "delta has 2 servers and 2 cores", "CPU time with the moved work", "!ffloading"}},
		results.CureScale:     {func(a *results.Architecture) { a.ServerCPUs = 4 }, results.Metrics{"baseline.db.cpu_mean": 0.4}, []string{"delta has 4 cores, with 90% of the cores idle"}},
		results.CureFailFast:  {nil, results.Metrics{"job.skipped_keys": 11}, []string{"locked keys put off 11"}},
		results.CureProcedure: {nil, results.Metrics{"job.calls": 24}, []string{"Stored procedure: calls 24"}},
		results.CureWriteBehind: {func(a *results.Architecture) { a.Requests["buy"] = results.Request{Share: 1, Digest: "b"} },
			results.Metrics{"write_behind.loss_window_seconds": 0.3, "write_behind.loss_window_writes": 40},
			[]string{"up to 40 writes only in memory, for up to 0.3 s", "other steps or arguments in buy"}},
		results.CureShards: {func(a *results.Architecture) { a.Shards, a.Transactions = 3, []string{"buy", "transfer"} },
			results.Metrics{"shards.one_phase_commits": 8}, []string{"delta has 3 servers", "delta also serves transfer", "commits on one shard 8"}},
	} {
		t.Run(string(cure), func(t *testing.T) {
			r := cured(func(a *results.Architecture) {
				if a.Cures = map[results.Cure][]string{cure: {"its setting"}}; c.change != nil {
					c.change(a)
				}
			}, c.metrics)
			r.Variants[2].Trials[1].Adjustments = []results.Adjustment{{At: 1, Action: "slow down", Reason: "3 requests were slow"}}
			for _, write := range []writer{Terminal, Markdown, HTML} {
				contains(t, oneLine(written(t, write, r)), append(c.said, "delta against beta.", "Costs: job time")...)
			}
			diagram := newStudy(r).Diagrams()[2]
			if marked := len(filter(diagram.Boxes, func(b box) bool { return b.Differs })); marked == 0 || marked > 4 || diagram.Against != "beta" {
				t.Errorf("%d boxes are marked against %q", marked, diagram.Against)
			}
		})
	}
}

func TestLikeVariantsGetNoCaveat(t *testing.T) {
	contains(t, said(t, cured(func(*results.Architecture) {}, nil)), "delta against alpha", "!not the baseline's", "!were lost", "!crash")
}

func TestSheddingNeverImprovesARank(t *testing.T) {
	order := func(r *results.Result) []string {
		return each(slices.SortedFunc(slices.Values(newStudy(r).Ranked), byRank), nameOf)
	}
	shedding := func(metrics results.Metrics) *results.Result {
		maps.Copy(metrics, results.Metrics{"traffic.p99_ms": 1, "traffic.max_ms": 1, slowRequests: 0, "traffic.offered": 10_000})
		return cured(func(*results.Architecture) {}, metrics)
	}
	for name, c := range map[string]struct {
		metrics results.Metrics
		first   string
	}{
		"none":               {results.Metrics{}, "delta"},
		"inside the SLO":     {results.Metrics{"traffic.shed": 50}, "beta"},
		"failed instead":     {results.Metrics{"traffic.failed": 50}, "beta"},
		"before the trigger": {results.Metrics{"baseline.traffic.shed": 50}, "beta"},
	} {
		if got := order(shedding(c.metrics)); got[0] != c.first {
			t.Errorf("%s: got %v, want %s first", name, got, c.first)
		}
	}
	contains(t, said(t, shedding(results.Metrics{"traffic.shed": 50})), "Lost", "no gain is credited", "delta against alpha. Costs:")

	// Without harm the p99 decides. Five of 103 slow requests were shed, which left it at 1 ms.
	r := shedding(results.Metrics{"traffic.shed": 5})
	for i, trial := range r.Variants[2].Trials {
		delete(trial.Metrics, slowRequests)
		h := results.NewHistogram(3)
		for n := range 9995 {
			h.Record(map[bool]time.Duration{true: 40 * time.Millisecond, false: time.Millisecond}[n < 98])
		}
		r.Variants[2].Trials[i].Latency = map[string]*results.Histogram{"traffic": h}
		trial.Metrics["traffic.p99_ms"], r.Variants[2].SLO = 1, nil
	}
	if got := order(r); got[0] != "beta" {
		t.Errorf("got %v, want beta first", got)
	}
}

func TestManyVariantsFormOneRanking(t *testing.T) {
	r := crowded(15, 3)
	board := newStudy(r).Scoreboard()
	if first, last := board.Rows[0][0], board.Rows[14][0]; first.Text[:3] != "1. " || last.Text != "15. alpha" || last.Note != "baseline" {
		t.Errorf("the ranking runs from %+v to %+v", first, last)
	}
	contains(t, said(t, r), "ranks first, but not clearly. By extra slow requests, these trials cannot tell it from")
}

func TestTheScoreboardFilesSlowRequestsUnderTotalHarm(t *testing.T) {
	board := newStudy(synthetic(3, legacy, tuned)).Scoreboard()
	harm := board.Groups[len(board.Groups)-1]
	if first := board.Head[len(board.Head)-harm.Span]; harm.Title != "Total harm" || first.Text != "Extra slow requests" {
		t.Errorf("%+v begins with %+v", harm, first)
	}
}

func TestEveryKindOfWarningIsAReasonForDoubtOnce(t *testing.T) {
	r := synthetic(3, legacy, tuned)
	for i := range r.Variants[1].Trials {
		r.Variants[1].Trials[i].Warnings = []string{"Locks were not watched.", []string{"Only 9 requests came.", "Only 1,204 requests came.", "Only 7.5 requests came."}[i]}
	}
	contains(t, said(t, r), "beta: Locks were not watched.", "beta: Only 9 requests came.", "!1,204", "!7.5 requests")
}

func TestManyRejectedKeysAreAReasonForDoubt(t *testing.T) {
	rejecting := func(n float64) string {
		return said(t, cured(func(*results.Architecture) {}, results.Metrics{"job.keys": 1500, "job.rejected": n}))
	}
	contains(t, rejecting(900), "delta: the job rejected 900 candidates among its 1,500 keys")
	contains(t, rejecting(30), "!the job rejected")
}

func TestOneRoundHasItsFiguresInEveryFormat(t *testing.T) {
	r := synthetic(1, legacy, tuned)
	gain := newStudy(r).Verdict().Gains[0]
	if gain.Brief != gain.Text {
		t.Errorf("got %q, want %q", gain.Brief, gain.Text)
	}
	for _, write := range []writer{Terminal, Markdown, HTML} {
		contains(t, oneLine(written(t, write, r)), "with no interval: job time ")
	}
}

func TestAnUnenforcedRuleNamesItsVariants(t *testing.T) {
	r := cured(func(*results.Architecture) {}, nil)
	r.Environment.Unenforced, r.Variants[2].Unenforced = []string{"one rule", "another"}, []string{"another"}
	contains(t, said(t, r), "Not enforced here: one rule.", "Not enforced for delta: another.")
}

func TestAMissByLostRequestsSaysSo(t *testing.T) {
	r := cured(func(*results.Architecture) {}, results.Metrics{"traffic.p99_ms": 19.8, "traffic.offered": 1000, "traffic.shed": 100})
	r.Variants[2].SLO = map[string]float64{"traffic.p99_ms": 100}
	contains(t, oneLine(said(t, r)), "delta in 3 of 3 trials, because its 300 lost requests count as too slow (the measured 19.8 ms is within the bound)")
}

func TestSettingsInBytesHaveAUnit(t *testing.T) {
	r := cured(func(*results.Architecture) {}, nil)
	r.Variants[0].ServerSettings = map[string]string{"innodb_buffer_pool_size": "134217728", "thread_cache_size": "9"}
	r.Variants[2].ServerSettings = map[string]string{"innodb_buffer_pool_size": "67108864", "thread_cache_size": "2048"}
	contains(t, written(t, HTML, r), "<dd>67.1 MB <small>(was 134 MB)", "<dd>2048 <small>(was 9)")
}

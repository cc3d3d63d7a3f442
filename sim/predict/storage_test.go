package predict

import (
	"testing"
	"time"
)

func TestThePurgeTakesOneThreadsShareOfTheCore(t *testing.T) {
	t.Parallel()
	model := purge(t)
	steps := model.Variants[0].Steps
	steps[Commits("job")] = &Step{Purge: Cost{PerKey: 0.01}}
	// The batches are 0.55 s of work, and the purge has more than it can do while they last.
	for workers, want := range map[string]float64{"job.workers=1": 0.1 + 0.55*2, "job.workers=5": 0.1 + 0.55*1.2} {
		near(t, workers, predicted(t, model, "traffic.rate=0.001", workers).Metrics["job.seconds"], want, 0.04)
	}
}

func TestABurstOfWritesHoldsUpCommits(t *testing.T) {
	t.Parallel()
	model := handmade(t, oneStatement, map[string]*Step{"one.1": locking(Cost{}, "id")})
	v := model.Variants[0]
	// 600 requests make a burst a second, which stalls for 60 ms. Those that meet them wait for half of that.
	v.RequestBurst, v.BurstBytes, v.Machine.StallBytes, v.Machine.Stall = 1e5/15.0, 4e6, 4e6, constantly(60)
	m := predicted(t, model, "traffic.duration=20s").Metrics
	near(t, "mean", m["traffic.mean_ms"], 0.06*30, 0.1)
	near(t, "p99", m["traffic.p99_ms"], 50, 0.1)
}

func TestOnlyAScatteredIndexCostsABatchAPageForEachKey(t *testing.T) {
	t.Parallel()
	reads := func(scattered bool) float64 {
		model := purge(t)
		v := model.Variants[0]
		v.Trees = []Tree{{"t", "PRIMARY", 9000, false}, {"t", "other", 1000, scattered}}
		v.Steps["job.1"].Reaches = []Reach{{Tree: 1, Pages: 1}}
		return predicted(t, model, "traffic.rate=0.001", "job.workers=1", "server.settings.innodb_buffer_pool_size=2M").Metrics["db.disk_read_bytes"] / PageBytes
	}
	// Each of 50 batches reads two pages of undo log too.
	near(t, "pages in order", reads(false), 1000+100, 0.05)
	near(t, "scattered pages", reads(true), 5000*(1-64.0/1000)+100, 0.05)
}

func TestThePoolKeepsRecentPagesAndWritesBackChangedOnes(t *testing.T) {
	pool := newBufferPool(ways, 1000)
	pool.use(7, true)
	writeBacks := 0
	for page := range int64(100) {
		pool.use(5, false)
		if _, writeBack := pool.use(100+page, false); writeBack {
			writeBacks++
		}
	}
	hot, _ := pool.use(5, false)
	if cold, _ := pool.use(7, false); hot || !cold || writeBacks != 1 {
		t.Errorf("the hot page is missing: %v, the cold one: %v, after %d write-backs", hot, cold, writeBacks)
	}
}

func TestALimiterGivesOutOperationsBySlices(t *testing.T) {
	l := newLimiter(100)
	if first, second := l.admit(30*time.Millisecond, 10), l.admit(30*time.Millisecond, 1); first != 0 || second != 70*time.Millisecond {
		t.Errorf("waited %v and %v", first, second)
	}
}

package shard

import (
	"slices"
	"testing"
	"time"

	"github.com/contend-lab/contend/results"
)

// cpu is what both servers have used so far.
func (b *bank) cpu(t testing.TB) (sum time.Duration) {
	for _, server := range b.servers {
		usage, err := server.Usage()
		must(t, err)
		sum += usage.CPU
	}
	return sum
}

// BenchmarkRouting sets the same work on one shard against two: a transfer, and
// the read of one row through a unique key.
func BenchmarkRouting(b *testing.B) {
	servers := newBank(b)
	r := servers.teller(b).started()
	c := r.connect()
	transfer := func(to int) func() error {
		return func() error {
			must(b, r.exec(r.begin(c, r.on[0][0]), give, to))
			return c.Commit()
		}
	}
	for _, work := range []struct {
		name, metric string
		do           func() error
	}{
		{"transfer/one-phase", "shards.one_phase_ms", transfer(r.on[0][1])},
		{"transfer/two-phase", "shards.two_phase_ms", transfer(r.on[1][0])},
		{"read/pruned", "", func() error { return r.exec(c, byID, r.on[0][0]) }},
		{"read/scattered", "", func() error { return r.exec(c, byCard, r.on[0][0]) }},
	} {
		b.Run(work.name, func(b *testing.B) {
			r.Begin()
			before := servers.cpu(b)
			for b.Loop() {
				must(b, work.do())
			}
			b.ReportMetric(float64((servers.cpu(b)-before).Microseconds())/float64(b.N), "server-µs/op")
			if work.metric != "" {
				b.ReportMetric(r.Metrics()[work.metric], "commit-ms")
			}
		})
	}
}

// BenchmarkDeadlock times a deadlock across two shards, from the statement that
// closes the cycle until both transfers have ended. With the detector off, one
// takes the servers' lock timeout of 50 s.
func BenchmarkDeadlock(b *testing.B) {
	servers := newBank(b)
	for _, detector := range []string{"on", "off"} {
		b.Run("detector="+detector, func(b *testing.B) {
			r := servers.teller(b, "shards.detector="+detector).started()
			x, y, one, two := r.on[0][0], r.on[1][0], r.connect(), r.connect()
			var took []time.Duration
			for b.Loop() {
				r.begin(two, y)
				first := r.finish(r.begin(one, x), y)
				servers.awaitWaits(b, 1, 1)
				// The cycle closes at every point of the detector's round in turn.
				time.Sleep(time.Duration(len(took)%20) * detectInterval / 20)
				closed := time.Now()
				if codes(b, first, r.finish(two, x)) == nil {
					b.Fatal("there was no deadlock")
				}
				took = append(took, time.Since(closed))
			}
			slices.Sort(took)
			b.ReportMetric(results.Milliseconds(took[len(took)/2]), "median-ms")
			b.ReportMetric(results.Milliseconds(slices.Max(took)), "max-ms")
			b.ReportMetric(0, "ns/op")
		})
	}
}

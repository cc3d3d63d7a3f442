package report

import (
	"maps"
	"testing"
	"time"

	"github.com/contend-lab/contend/results"
)

func TestAVariantThatIsAlwaysSlowerNeverRanksBetter(t *testing.T) {
	twin := tuned
	twin.name = "delta"
	r := synthetic(3, twin, tuned)
	// Of 1,000 requests, so many take 40 ms when quiet and beside the job. The stored figure is their difference.
	for i, slow := range [][2]int{{80, 90}, {5, 50}} {
		for j := range r.Variants[i].Trials {
			trial := &r.Variants[i].Trials[j]
			delete(trial.Metrics, slowRequests)
			trial.Latency = map[string]*results.Histogram{}
			for w, window := range []string{results.LatencyBaseline, results.LatencyMeasured} {
				h := results.NewHistogram(3)
				for n := range 1000 {
					h.Record(map[bool]time.Duration{true: 40 * time.Millisecond, false: time.Millisecond}[n < slow[w]])
				}
				trial.Latency[window], trial.Metrics[window+".offered"] = h, 1000
			}
			maps.Copy(trial.Metrics, results.Metrics{results.SlowRequests: float64(slow[1] - slow[0]), "traffic.p99_ms": 40 + float64(i)})
		}
	}
	s := newStudy(r)
	if got, _ := s.mean(s.Ranked[0], slowRequests); s.Ranked[0].Rank != 2 || results.Number(got) != "85" {
		t.Errorf("delta has rank %d with %v extra slow requests, want 2 with 85", s.Ranked[0].Rank, got)
	}
	contains(t, said(t, r), "beta against delta. Gains: extra slow requests")
	contains(t, written(t, HTML, r), "longer than 3 ms")

	// Without histograms the stored figures cannot be compared, and the p99 decides.
	for i, v := range r.Variants {
		for j := range v.Trials {
			v.Trials[j].Latency, v.Trials[j].Metrics["traffic.p99_ms"] = nil, 40-float64(i)
		}
	}
	if rank := newStudy(r).Ranked[0].Rank; rank != 2 {
		t.Errorf("without histograms delta has rank %d", rank)
	}
}

package compare

import (
	"strings"
	"testing"
	"time"

	"github.com/contend-lab/contend/results"
)

func TestACandidateThatIsAlwaysSlowerHasMoreSlowRequests(t *testing.T) {
	// Each side stored the 40 by which the job raised its own count.
	r := paired(columns{results.SlowRequests: {40, 40, 40}}, columns{results.SlowRequests: {40, 40, 40}})
	rule := Rule{Metric: results.SlowRequests, Margin: DefaultMargin}
	if v := gate(t, r, r, rule); v.Outcome != results.Inconclusive || !strings.Contains(v.Reason, "histograms") {
		t.Errorf("without histograms: %v, %s", v.Outcome, v.Reason)
	}
	for side, quiet := range []int{10, 70} {
		for i := range r.Variants[side].Trials {
			trial := &r.Variants[side].Trials[i]
			trial.Latency = map[string]*results.Histogram{}
			for window, slow := range map[string]int{results.LatencyBaseline: quiet, results.LatencyMeasured: quiet + 40} {
				h := results.NewHistogram(3)
				for n := range 1000 {
					h.Record(map[bool]time.Duration{true: 40 * time.Millisecond, false: time.Millisecond}[n < slow])
				}
				trial.Latency[window], trial.Metrics[window+".offered"] = h, 1000
			}
		}
	}
	if v := gate(t, r, r, rule); v.Outcome != results.Fail || !strings.Contains(v.Reason, "changed by +150.0%") {
		t.Errorf("got %v (%s), want 100 against 40 to fail", v.Outcome, v.Reason)
	}
}

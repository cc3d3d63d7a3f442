package predict

import "testing"

// calibrated is a real calibration of points-expiry's legacy job.
func calibrated(t testing.TB) *Model {
	model, err := ReadModel("testdata/points-expiry.model")
	if err != nil {
		t.Fatal(err)
	}
	return model
}

// BenchmarkEvents runs the whole model: expressions, locks, cores, commits and
// the recorder. An event is the end of one wait, for time, CPU, a lock or a flush.
func BenchmarkEvents(b *testing.B) {
	model := calibrated(b)
	plan := planOf(b, model, "params.customers=200000")
	var events int64
	for b.Loop() {
		outcome, err := model.Simulate(b.Context(), plan, 1, Effort)
		if err != nil {
			b.Fatal(err)
		}
		events += outcome.Events
	}
	b.ReportMetric(float64(events)/b.Elapsed().Seconds(), "events/s")
}

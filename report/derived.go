package report

import (
	"maps"
	"slices"

	"github.com/contend-lab/contend/results"
)

// Metrics that a report adds up within each trial, so that they get intervals
// like any other.
const (
	lostRequests = "sum.lost_requests"
	movedCPU     = "sum.moved_cpu_seconds"
	movedDisk    = "sum.moved_disk_bytes"
	totalCPU     = "sum.total_cpu_seconds"
	totalDisk    = "sum.total_disk_bytes"
	idleShare    = "sum.idle_percent"
	// offeredP99 is the p99 with each shed request taken as slower than all that were served.
	offeredP99 = "sum.offered_p99_ms"
	// slowRequests is results.SlowRequests by the one yardstick of all ranked variants.
	slowRequests = "sum.slow_requests"
)

var derivedLabels = map[string]string{
	lostRequests: "lost requests",
	movedCPU:     "moved CPU time",
	movedDisk:    "moved disk I/O",
	totalCPU:     "CPU time with the moved work",
	totalDisk:    "disk I/O with the moved work",
	idleShare:    "cores idle outside the job",
	offeredP99:   "p99 latency",
	slowRequests: "extra slow requests",
}

// The parts of the moved work. The lab's own share is left out, as it includes
// the traffic generator.
var (
	movedCPUParts  = []string{"snapshot.db_cpu_seconds", "snapshot.cpu_seconds", "olap.cpu_seconds", "replica.cpu_seconds"}
	movedDiskParts = []string{
		"snapshot.db_disk_read_bytes", "snapshot.disk_read_bytes", "snapshot.disk_write_bytes",
		"olap.disk_read_bytes", "olap.disk_write_bytes", "replica.disk_read_bytes", "replica.disk_write_bytes",
	}
)

func describe(name string) results.Metric {
	m := results.Describe(name)
	if label, ok := derivedLabels[name]; ok {
		m.Label = label
	}
	return m
}

func withDerived(stored results.Variant) results.Variant {
	v := variant{Variant: stored}
	v.Trials = slices.Clone(v.Trials)
	cores := hardwareOf(&stored).cores
	for i, t := range v.Trials {
		m := results.Metrics{}
		maps.Copy(m, t.Metrics)
		if lost, ok := m.Lost("traffic"); ok {
			m[lostRequests] = lost
		}
		if p99, ok := m["traffic.p99_ms"]; ok {
			m[offeredP99] = p99
			if h := t.Latency["traffic"]; h != nil && h.Count() > 0 && m["traffic.shed"] > 0 {
				m[offeredP99] = results.Milliseconds(h.Quantile(min(0.99*(1+m["traffic.shed"]/float64(h.Count())), 1)))
			}
		}
		if _, ok := m["baseline.db.cpu_mean"]; ok && cores > 0 {
			busy, _ := m.Sum("baseline.db.cpu_mean", "baseline.replica.cpu_mean")
			m[idleShare] = 100 * max(1-busy/float64(cores), 0)
		}
		for _, sum := range []struct {
			harm, moved, total string
			parts              []string
		}{{"harm.cpu_seconds", movedCPU, totalCPU, movedCPUParts}, {"harm.disk_bytes", movedDisk, totalDisk, movedDiskParts}} {
			moved, measured := m.Sum(sum.parts...)
			if measured {
				m[sum.moved] = moved
			}
			// A job whose moved work was not measured has no honest total.
			if harm, ok := m[sum.harm]; ok && (measured || !v.offloads() && !uses(v.Architecture, results.CureReplica)) {
				m[sum.total] = harm + moved
			}
		}
		v.Trials[i].Metrics = m
	}
	return v.Variant
}

// keyMetrics is what a verdict weighs: the job's time, its intensity, and its total harm.
func (s *study) keyMetrics() []results.Metric {
	names := []string{"job.seconds", "traffic.p99_ms"}
	switch {
	case s.has(queryTime):
		names = append([]string{queryTime, storage, freshness}, names...)
	case !s.has("job.seconds"):
		names = []string{"traffic.per_second", "traffic.p50_ms", "traffic.p99_ms"}
	}
	if s.losesRequests() {
		names = append(names, lostRequests)
	}
	if s.has(queryTime) && !s.has("job.seconds") {
		// Queries take no row locks and dirty no pages, so the excess in disk writes
		// says only how many of InnoDB's flushes happened to fall in each window.
		return s.known(append(names, "db.disk_read_bytes", slowRequests, "harm.cpu_seconds")...)
	}
	names = append(names, "db.load_peak", "db.deadlocks", "db.lock_wait_seconds")
	if !s.has("harm.cpu_seconds") {
		names = append(names, "db.cpu_seconds")
	}
	if !s.has("harm.disk_bytes") {
		names = append(names, "db.disk_read_bytes")
	}
	return s.known(append(names, slowRequests, "harm.cpu_seconds", "harm.disk_bytes")...)
}

// losesRequests reports whether any trial lost a request, or any variant has a scheduler that might have.
func (s *study) losesRequests() bool {
	return slices.ContainsFunc(s.values(lostRequests), func(n float64) bool { return n > 0 }) ||
		slices.ContainsFunc(s.Ranked, func(v *variant) bool { return uses(v.Architecture, results.CureAdmission) })
}

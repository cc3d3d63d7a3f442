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
)

var derivedLabels = map[string]string{
	lostRequests: "lost requests",
	movedCPU:     "moved CPU time",
	movedDisk:    "moved disk I/O",
	totalCPU:     "CPU time with the moved work",
	totalDisk:    "disk I/O with the moved work",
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
	for i, t := range v.Trials {
		m := results.Metrics{}
		maps.Copy(m, t.Metrics)
		if lost, ok := m.Lost("traffic"); ok {
			m[lostRequests] = lost
		}
		for _, sum := range []struct {
			harm, moved, total string
			parts              []string
		}{{"harm.cpu_seconds", movedCPU, totalCPU, movedCPUParts}, {"harm.disk_bytes", movedDisk, totalDisk, movedDiskParts}} {
			moved, measured := m.Sum(sum.parts...)
			if measured {
				m[sum.moved] = moved
			}
			// An offloaded job whose moved work was not measured has no honest total.
			if harm, ok := m[sum.harm]; ok && (measured || !v.offloads()) {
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
	if slices.ContainsFunc(s.values(lostRequests), func(n float64) bool { return n > 0 }) {
		names = append(names, lostRequests)
	}
	if s.has(queryTime) && !s.has("job.seconds") {
		// Queries take no row locks and dirty no pages, so the excess in disk writes
		// says only how many of InnoDB's flushes happened to fall in each window.
		return s.known(append(names, "db.disk_read_bytes", "harm.slow_requests", "harm.cpu_seconds")...)
	}
	names = append(names, "db.load_peak", "db.deadlocks", "db.lock_wait_seconds")
	if !s.has("harm.cpu_seconds") {
		names = append(names, "db.cpu_seconds")
	}
	if !s.has("harm.disk_bytes") {
		names = append(names, "db.disk_read_bytes")
	}
	return s.known(append(names, "harm.slow_requests", "harm.cpu_seconds", "harm.disk_bytes")...)
}

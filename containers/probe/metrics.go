package probe

import (
	"sort"

	"github.com/contend-lab/contend/results"
)

// maxPoints bounds a timeline. Past about 17 minutes its intervals widen.
const maxPoints = 4000

// Metrics gives the db.* metrics of the window between two marks. What could
// not be measured is absent. A peak is the highest one-second mean, or the
// window's mean if it is shorter than that.
func (p *Probe) Metrics(from, to Mark) results.Metrics {
	metrics := window(from.sample, to.sample, p.recorded())
	if from.binlogs != nil && to.binlogs != nil {
		// File by file, since old logs may be purged meanwhile.
		metrics["db.binlog_bytes"] = 0
		for name, size := range to.binlogs {
			metrics["db.binlog_bytes"] += size - from.binlogs[name]
		}
	}
	return metrics
}

func window(from, to sample, ticks []sample) results.Metrics {
	metrics := results.Metrics{}
	for c, names := range [counters]struct{ total, mean, peak string }{
		cpuSeconds:      {"cpu_seconds", "cpu_mean", "cpu_peak"},
		diskRead:        {total: "disk_read_bytes"},
		diskWrite:       {total: "disk_write_bytes"},
		sessionSeconds:  {mean: "load_mean", peak: "load_peak"},
		netBytes:        {total: "net_bytes"},
		rowsRead:        {total: "rows_read"},
		deadlocks:       {total: "deadlocks"},
		lockWaits:       {total: "lock_waits"},
		lockWaitSeconds: {total: "lock_wait_seconds"},
		lockTimeouts:    {total: "lock_timeouts"},
		historySeconds:  {peak: "history_length_peak"},
	} {
		growth, seconds, ok := change(from[c], to[c])
		if !ok {
			continue
		}
		if names.total != "" {
			metrics["db."+names.total] = growth
		}
		if names.mean != "" {
			metrics["db."+names.mean] = growth / seconds
		}
		if names.peak != "" {
			// A window of 1.5 s can have a mean above that of any second in it.
			metrics["db."+names.peak] = max(growth/seconds, peak(between(from[c], to[c], ticks, counter(c))))
		}
	}
	return metrics
}

// change is never negative, which taking off the probe's own share could make an idle server's.
func change(from, to reading) (growth, seconds float64, ok bool) {
	return max(0, to.total-from.total), to.at - from.at, from.ok && to.ok && to.at > from.at
}

// between returns from, the counter's readings in between, and to.
func between(from, to reading, ticks []sample, c counter) []reading {
	readings := []reading{from}
	for i := range ticks {
		if r := ticks[i][c]; r.ok && r.at > from.at && r.at < to.at {
			readings = append(readings, r)
		}
	}
	return append(readings, to)
}

// peak is the most that a total grows in any one second, taking it to grow
// evenly between readings; such a second starts or ends at a reading.
func peak(readings []reading) float64 {
	start, end := readings[0].at, readings[len(readings)-1].at
	totalAt := func(at float64) float64 {
		i := 1 + sort.Search(len(readings)-2, func(i int) bool { return readings[i+1].at >= at })
		a, b := readings[i-1], readings[i]
		return a.total + (b.total-a.total)*(at-a.at)/(b.at-a.at)
	}
	highest := 0.0
	for _, r := range readings {
		if r.at+1 <= end {
			highest = max(highest, totalAt(r.at+1)-r.total)
		}
		if r.at-1 >= start {
			highest = max(highest, r.total-totalAt(r.at-1))
		}
	}
	return highest
}

// Series gives the db.* timelines so far, a point every 250 ms.
func (p *Probe) Series() results.Series { return series(p.recorded()) }

func series(ticks []sample) results.Series {
	all := results.Series{}
	step := 1 + len(ticks)/maxPoints
	for c, name := range map[counter]string{
		sessionSeconds: results.SeriesLoad,
		cpuSeconds:     results.SeriesCPU,
		diskRead:       results.SeriesDiskRead,
		diskWrite:      results.SeriesDiskWrite,
		lockWaits:      results.SeriesLockWaits,
		deadlocks:      results.SeriesDeadlocks,
		historySeconds: results.SeriesHistory,
	} {
		from := ticks[0][c]
		for i := step; i < len(ticks)-1+step; i += step {
			to := ticks[min(i, len(ticks)-1)][c]
			value, seconds, ok := change(from, to)
			// After a stall two ticks come at once; so short an interval would be all noise.
			if ok && seconds < interval.Seconds()/2 {
				continue
			}
			if ok {
				if c != deadlocks {
					value /= seconds
				}
				all[name] = append(all[name], results.Point{from.at + seconds/2, value})
			}
			from = to
		}
	}
	return all
}

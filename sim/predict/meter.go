package predict

import (
	"time"

	"github.com/contend-lab/contend/results"
)

// reading is the modelled server's running totals at one moment. Times are in seconds.
type reading struct {
	at, cpu, sessions, readBytes       float64
	waits, waited, deadlocks, timeouts float64
	reading, writing                   float64
}

// read adds up the servers. The limits on their disks are those of the busiest.
func (f *fleet) read() reading {
	r := reading{at: f.Now().Seconds()}
	for _, cpu := range f.cpus {
		r.cpu += cpu.Used().Seconds()
	}
	for _, s := range f.servers {
		s.changeActive(0)
		r.sessions, r.readBytes = r.sessions+s.sessionTime/1e9, r.readBytes+s.pagesRead*PageBytes
		r.waits, r.waited = r.waits+float64(s.locks.Waits), r.waited+s.locks.Waited.Seconds()
		r.deadlocks, r.timeouts = r.deadlocks+float64(s.locks.Deadlocks), r.timeouts+float64(s.locks.Timeouts)
		r.reading, r.writing = max(r.reading, s.reads.used.Seconds()), max(r.writing, s.writes.used.Seconds())
	}
	return r
}

// tick is the time between the readings that timelines and peaks come from.
const tick = 250 * time.Millisecond

// cpuMean adds what the servers use at rest.
func (f *fleet) cpuMean(from, to reading) float64 {
	return min((to.cpu-from.cpu)/(to.at-from.at)+f.Machine.IdleCPU*float64(len(f.servers)), float64(f.allCores()))
}

func loadMean(from, to reading) float64 { return (to.sessions - from.sessions) / (to.at - from.at) }

// report gives the db metrics of a window. What the model lacks, such as disk writes, is absent.
func (f *fleet) report(m results.Metrics, prefix string, from, to reading, ticks []reading) {
	if to.at <= from.at {
		return
	}
	cpu, load := f.cpuMean(from, to), loadMean(from, to)
	cpuPeak, loadPeak := cpu, load
	for i := int(time.Second / tick); i < len(ticks); i++ {
		if a, b := ticks[i-int(time.Second/tick)], ticks[i]; a.at >= from.at && b.at <= to.at {
			cpuPeak, loadPeak = max(cpuPeak, f.cpuMean(a, b)), max(loadPeak, loadMean(a, b))
		}
	}
	for name, value := range map[string]float64{
		"cpu_seconds": cpu * (to.at - from.at), "cpu_mean": cpu, "cpu_peak": cpuPeak, "load_mean": load, "load_peak": loadPeak,
		"disk_read_bytes": to.readBytes - from.readBytes, "lock_waits": to.waits - from.waits, "lock_wait_seconds": to.waited - from.waited,
		"deadlocks": to.deadlocks - from.deadlocks, "lock_timeouts": to.timeouts - from.timeouts,
	} {
		m[prefix+name] = value
	}
}

func (f *fleet) timelines(series results.Series, ticks []reading) {
	for i := 1; i < len(ticks); i++ {
		from, to := ticks[i-1], ticks[i]
		seconds := to.at - from.at
		add := func(name string, value float64) {
			series[name] = append(series[name], results.Point{from.at + seconds/2, value})
		}
		add(results.SeriesCPU, f.cpuMean(from, to))
		add(results.SeriesLoad, loadMean(from, to))
		add(results.SeriesDiskRead, (to.readBytes-from.readBytes)/seconds)
		add(results.SeriesLockWaits, (to.waits-from.waits)/seconds)
		add(results.SeriesDeadlocks, to.deadlocks-from.deadlocks)
	}
}

// Bottleneck is what limits a window, in words.
type Bottleneck string

// The bottlenecks. NoBottleneck leaves time to commits, round trips and pauses.
const (
	NoBottleneck     Bottleneck = "no resource"
	CPUBottleneck    Bottleneck = "the CPU"
	DiskBottleneck   Bottleneck = "the disk"
	LocksBottleneck  Bottleneck = "lock waits"
	saturated, heavy            = 0.8, 0.5
)

func (f *fleet) bottleneck(from, to reading) Bottleneck {
	seconds, sessions := to.at-from.at, to.sessions-from.sessions
	waitedForDisk := (to.readBytes - from.readBytes) / PageBytes * f.Machine.Read.Mean(0)
	switch {
	case f.cpuMean(from, to) > saturated*float64(f.allCores()):
		return CPUBottleneck
	case max(to.reading-from.reading, to.writing-from.writing) > saturated*seconds || waitedForDisk > heavy*sessions:
		return DiskBottleneck
	case to.waited-from.waited > heavy*sessions:
		return LocksBottleneck
	}
	return NoBottleneck
}

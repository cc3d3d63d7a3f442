package results

// Point is a value at the middle of the interval that it covers: {seconds, value}.
type Point [2]float64

// Series holds a trial's timelines by name. An interval in which nothing could
// be measured has no point.
type Series map[string][]Point

// The timelines that a trial can hold.
const (
	SeriesP50       = "traffic.p50_ms"
	SeriesP99       = "traffic.p99_ms"
	SeriesMax       = "traffic.max_ms"
	SeriesCommitted = "traffic.per_second"      // by completion time
	SeriesLost      = "traffic.lost_per_second" // failed, shed, unknown or unfinished
	SeriesLoad      = "db.load"                 // active sessions
	SeriesCPU       = "db.cpu"                  // cores
	SeriesDiskRead  = "db.disk_read_bytes_per_second"
	SeriesDiskWrite = "db.disk_write_bytes_per_second"
	SeriesLockWaits = "db.lock_waits_per_second"
	SeriesDeadlocks = "db.deadlocks" // in the interval
	SeriesHistory   = "db.history_length"
)

package results

// Adjustment is a change in how fast a job may go, with its reason.
type Adjustment struct {
	// At is in seconds from the start of the trial's traffic.
	At     float64 `json:"at"`
	Action string  `json:"action"`
	Reason string  `json:"reason"`
}

// PhaseWait is the part of a job before it may do any work, as until a trough.
const PhaseWait = "wait"

// The timelines of the cures.
const (
	SeriesBatchSize  = "job.batch_size"      // keys that the controller allows a batch
	SeriesReplicaLag = "replica.lag_seconds" // the age of the oldest change not yet applied
)

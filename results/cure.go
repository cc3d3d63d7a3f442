package results

// Cure is a kind of choice against contention. Offloading and a fixed pace have
// fields of their own in Architecture.
type Cure string

// The cures.
const (
	CureAdaptive    Cure = "adaptive"
	CureAdmission   Cure = "admission"
	CureOffPeak     Cure = "off_peak"
	CureReplica     Cure = "replica"
	CureScale       Cure = "scale"
	CureFailFast    Cure = "fail_fast"
	CureProcedure   Cure = "procedure"
	CureWriteBehind Cure = "write_behind"
	CureShards      Cure = "shards"
)

// Request is one kind of request, as far as is needed to tell that two variants
// were not given the same traffic.
type Request struct {
	// Share is its part of the requests.
	Share float64 `json:"share"`
	// Digest changes with its arguments and its steps.
	Digest string `json:"digest"`
}

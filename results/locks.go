package results

// Locks is what lock forensics found in a trial's measured window.
type Locks struct {
	Deadlocks []DeadlockGroup `json:"deadlocks,omitempty"`
	// Captured deadlock reports stand against Counted, the server's own number.
	Captured int `json:"captured"`
	Counted  int `json:"counted"`

	// Blame is sorted by Seconds, highest first.
	Blame []Blame `json:"blame,omitempty"`
	// BlamedSeconds, the sum over Blame, stands against WaitedSeconds, the
	// server's own total.
	BlamedSeconds float64 `json:"blamed_seconds"`
	WaitedSeconds float64 `json:"waited_seconds"`
	// Notes says what could not be seen on this server.
	Notes []string `json:"notes,omitempty"`
}

// DeadlockGroup is the deadlocks that share a signature.
type DeadlockGroup struct {
	// Signature is the same for the same cycle in every trial and variant.
	Signature string   `json:"signature"`
	Count     int      `json:"count"`
	Pattern   string   `json:"pattern,omitempty"`
	Cures     []string `json:"cures,omitempty"`
	// Cycle is the wait-for graph: each party waits for the next, and the last
	// for the first.
	Cycle []Party `json:"cycle"`
}

// Party is one transaction in a deadlock.
type Party struct {
	// Step names the scenario's step, such as "purchase.2", where it is known.
	Step string `json:"step,omitempty"`
	SQL  string `json:"sql,omitempty"`
	// Wants is the lock that it waits for in words, on Table and Index.
	Wants string `json:"wants,omitempty"`
	Table string `json:"table,omitempty"`
	Index string `json:"index,omitempty"`
	// Victim is how often this party was rolled back.
	Victim int `json:"victim"`
}

// Blame is the time that one step lost waiting for another.
type Blame struct {
	Blocking string  `json:"blocking"`
	Blocked  string  `json:"blocked"`
	Table    string  `json:"table,omitempty"`
	Index    string  `json:"index,omitempty"`
	Seconds  float64 `json:"seconds"`
}

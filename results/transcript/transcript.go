// Package transcript is the record of scripted interleavings: of one replayed
// case, and of a search through a scenario for deadlocks.
package transcript

import "github.com/contend-lab/contend/results/deadlock"

// Outcome is the worst that happened to a case's sessions.
type Outcome string

// The outcomes. A deadlock outranks a timeout.
const (
	None            Outcome = "none"
	LockWaitTimeout Outcome = "lock_wait_timeout"
	Deadlock        Outcome = "deadlock"
)

// Replay is what a server did with one case.
type Replay struct {
	Name      string `json:"name"`
	Summary   string `json:"summary,omitempty"`
	Isolation string `json:"isolation"`
	// Cure names the built-in case that shows the way out.
	Cure    string  `json:"cure,omitempty"`
	Outcome Outcome `json:"outcome"`
	// Victim is the first session that got the outcome's error.
	Victim *string `json:"victim"`
	// BlockedSteps, counted from 0, were waiting once every session had settled.
	BlockedSteps []int `json:"blocked_steps"`
	// Checked says that the case has expectations, and Unmet lists those it missed.
	Checked bool     `json:"checked"`
	Unmet   []string `json:"unmet,omitempty"`
	// Runs is how often the case ran; this is the record of the last run.
	Runs   int     `json:"runs"`
	Events []Event `json:"events"`
	// Report is InnoDB's account of the deadlock, and Sessions names its
	// transactions by number. A metadata-lock deadlock has none.
	Report   *deadlock.Deadlock `json:"report,omitempty"`
	Sessions map[int]string     `json:"report_sessions,omitempty"`
}

// Event is a step being sent, or a step that was waiting coming to its end.
type Event struct {
	Step    int    `json:"step"`
	Session string `json:"session"`
	// SQL is empty when the step was sent by an earlier event.
	SQL string `json:"sql,omitempty"`
	// Waits is the kind of lock for which the step is left waiting, and Blockers
	// the sessions in its way, where the server names them.
	Waits    string   `json:"waits,omitempty"`
	Blockers []string `json:"blockers,omitempty"`
	Answer
}

// Answer is the server's reply to a statement.
type Answer struct {
	// Rows holds the first rows of a query, and Count how many there were in
	// all, or how many a write changed.
	Rows  [][]string `json:"rows,omitempty"`
	Count int64      `json:"count"`
	Query bool       `json:"query,omitempty"`
	// Code and Error are the server's error, if any.
	Code  int    `json:"code,omitempty"`
	Error string `json:"error,omitempty"`
}

// Exploration is what a search through one variant's interleavings found.
type Exploration struct {
	Scenario      string    `json:"scenario"`
	Variant       string    `json:"variant"`
	ServerVersion string    `json:"server_version"`
	Findings      []Finding `json:"deadlocks"`
	Coverage      Coverage  `json:"coverage"`
	Seconds       float64   `json:"seconds"`
}

// Finding is one kind of deadlock, with a case that shows it.
type Finding struct {
	// Between names the two transactions, of which "job" is a batch.
	Between [2]string `json:"between"`
	// Interleavings is how many of those tried ended in it.
	Interleavings int `json:"interleavings"`
	// Report is from the scenario's own data.
	Report *deadlock.Deadlock `json:"report"`
	// Name is the case's, and File is where it was written.
	Name string `json:"name"`
	File string `json:"file,omitempty"`
	Case []byte `json:"-"`
	// Rows and Steps are the size of the case.
	Rows  int `json:"rows"`
	Steps int `json:"steps"`
	// Confirmed means that the case gave the same deadlock in an empty database.
	Confirmed bool `json:"confirmed"`
}

// Coverage is how far a search went.
type Coverage struct {
	// Recordings are transactions and batches with concrete keys.
	Recordings int `json:"recordings"`
	// Of the Pairs of recordings, PairsDone were searched to the end, and
	// Conflicting are those in which one made the other wait.
	Pairs       int `json:"pairs"`
	PairsDone   int `json:"pairs_done"`
	Conflicting int `json:"conflicting_pairs"`
	// Interleavings is how many were run.
	Interleavings int `json:"interleavings"`
	// Steps counts the scenario's statements, and StepsNotRun names those that
	// are in no recording.
	Steps       int      `json:"steps"`
	StepsNotRun []string `json:"steps_not_run,omitempty"`
	// Limits says what the search cannot find.
	Limits []string `json:"limits"`
}

package results

import (
	"fmt"
	"slices"
	"strconv"
)

// Capacity is what a search found for one variant. The variant's own Trials
// are those at Own; Probes holds every trial of the search.
type Capacity struct {
	// Own is the variant as the scenario states it.
	Own Setting `json:"own"`
	// Profile means that the rate varies: each rate here is then its peak.
	Profile bool `json:"profile,omitempty"`
	// Confirm is how many trials must agree on a setting.
	Confirm int     `json:"confirm"`
	Probes  []Probe `json:"probes"`

	Limit    Limit     `json:"limit"`
	Tuning   *Tuning   `json:"tuning,omitempty"`
	Hardware *Hardware `json:"hardware,omitempty"`
	Cost     *Cost     `json:"cost,omitempty"`
}

// Setting is what a search changes. Zero is no job, no pace, or the default machine.
type Setting struct {
	Rate        float64 `json:"rate"`
	Batch       int     `json:"batch,omitempty"`
	Workers     int     `json:"workers,omitempty"`
	Pace        float64 `json:"pace,omitempty"`
	CPUs        int     `json:"cpus,omitempty"`
	MemoryBytes int64   `json:"memory_bytes,omitempty"`
}

// WithRate is the same setting at another rate.
func (s Setting) WithRate(rate float64) Setting {
	s.Rate = rate
	return s
}

// Overrides lists, as PATH=VALUE, how the job and the server differ from those of another setting.
func (s Setting) Overrides(from Setting) []string {
	var set []string
	add := func(path string, value, old float64, unit string) {
		switch value {
		case old:
		case 0:
			set = append(set, path+"=null")
		default:
			set = append(set, path+"="+strconv.FormatFloat(value, 'f', -1, 64)+unit)
		}
	}
	add("job.batch", float64(s.Batch), float64(from.Batch), "")
	add("job.workers", float64(s.Workers), float64(from.Workers), "")
	add("job.pace", s.Pace, from.Pace, "")
	add("server.cpus", float64(s.CPUs), float64(from.CPUs), "")
	add("server.memory", float64(s.MemoryBytes)/(1<<20), float64(from.MemoryBytes)/(1<<20), "MiB")
	return set
}

// Probe is one trial of a search, without its histograms, series and locks.
type Probe struct {
	Setting Setting `json:"setting"`
	// Standing is NotMeasured for a trial that says nothing of the server.
	Standing Standing `json:"standing"`
	// Reason says which bounds were missed, or why nothing was measured.
	Reason string `json:"reason,omitempty"`
	Cause  Cause  `json:"cause,omitzero"`
	Trial
}

// UnmarshalText reads what MarshalText wrote.
func (s *Standing) UnmarshalText(text []byte) error {
	for *s = Kept; *s <= Missed; *s++ {
		if s.String() == string(text) {
			return nil
		}
	}
	return fmt.Errorf("standing: got %q, want kept, missed or not measured", text)
}

// Resource is something that can run out.
type Resource string

// The resources. ResourceUnclear means that the metrics single none out.
const (
	ResourceCPU         Resource = "CPU"
	ResourceDisk        Resource = "disk"
	ResourceLocks       Resource = "locks"
	ResourceConnections Resource = "connections"
	ResourceMemory      Resource = "memory"
	ResourceDeadline    Resource = "the job's deadline"
	ResourceUnclear     Resource = "unclear"
)

// Cause is what ran out, and the figures that say so.
type Cause struct {
	Resource Resource `json:"resource"`
	Evidence string   `json:"evidence"`
}

// Ending is how a search ended.
type Ending string

// The endings.
const (
	// Settled means that repeated trials confirmed what was found.
	Settled Ending = "settled"
	// Unmeasured means that the search met a setting at which trials say nothing
	// of the server, as when the generator cannot keep up.
	Unmeasured Ending = "unmeasured"
	// Unsettled means that it was stopped, or used up its trials.
	Unsettled Ending = "unsettled"
)

// Limit is the interval in which the highest rate that keeps the SLO lies.
type Limit struct {
	Ending Ending `json:"ending"`
	// Holds is the capacity: the highest rate at which every trial kept the SLO, or 0.
	Holds float64 `json:"holds,omitempty"`
	// Breaks is the lowest rate from which every trial missed it, or 0.
	Breaks float64 `json:"breaks,omitempty"`
	Cause  Cause   `json:"cause,omitzero"`
	// Obstacle is why an Unmeasured search could go no further.
	Obstacle string `json:"obstacle,omitempty"`
}

// Tuning is the search for the fastest job inside the SLO, at the scenario's rate.
type Tuning struct {
	Ending Ending `json:"ending"`
	// Best is nil when no setting kept the SLO in enough trials.
	Best *Setting `json:"best,omitempty"`
}

// Hardware is the search for the smallest server that holds the scenario's
// rate: the fewest cores, and with those the least memory.
type Hardware struct {
	Ending Ending `json:"ending"`
	// Largest is the most that could be tried. Its memory is the scenario's
	// where that could not be searched.
	Largest Setting `json:"largest"`
	// Smallest is nil when nothing held in enough trials.
	Smallest *Setting `json:"smallest,omitempty"`
}

// Cost is a month of a variant on the smallest hardware that holds.
type Cost struct {
	Prices Prices  `json:"prices"`
	Server float64 `json:"server"`
	// Offload is the OLAP store, queue and consumers, which work for OffloadHours.
	Offload      float64 `json:"offload,omitempty"`
	OffloadHours float64 `json:"offload_hours,omitempty"`
}

// Total is the whole month's cost.
func (c Cost) Total() float64 { return c.Server + c.Offload }

// Prices are the user's own.
type Prices struct {
	Currency     string  `json:"currency"`
	CoreMonth    float64 `json:"core_month"`
	GiBMonth     float64 `json:"gib_month"`
	OffloadMonth float64 `json:"offload_month"`
	OffloadHour  float64 `json:"offload_hour"`
}

// Tally counts trials by their standing.
type Tally [Missed + 1]int

// Valid is the number of trials that judged the SLO.
func (t Tally) Valid() int { return t[Kept] + t[Missed] }

// Clean reports whether some trial kept the SLO and none missed it.
func (t Tally) Clean() bool { return t[Kept] > 0 && t[Missed] == 0 }

// At returns the probes of one setting.
func (c *Capacity) At(s Setting) []Probe {
	var probes []Probe
	for i := range c.Probes {
		if c.Probes[i].Setting == s {
			probes = append(probes, c.Probes[i])
		}
	}
	return probes
}

// Settings lists those that were tried, in the order of their first trials.
func (c *Capacity) Settings() []Setting {
	var settings []Setting
	seen := map[Setting]bool{}
	for _, p := range c.Probes {
		if !seen[p.Setting] {
			settings, seen[p.Setting] = append(settings, p.Setting), true
		}
	}
	return settings
}

// Tally counts the trials of one setting.
func (c *Capacity) Tally(s Setting) Tally {
	return c.tally(func(other Setting) bool { return other == s })
}

// Between counts the trials of the variant's own job and machine within a range of rates.
func (c *Capacity) Between(low, high float64) Tally {
	return c.tally(func(s Setting) bool { return s == c.Own.WithRate(s.Rate) && s.Rate >= low && s.Rate <= high })
}

func (c *Capacity) tally(counts func(Setting) bool) (t Tally) {
	for _, p := range c.Probes {
		if counts(p.Setting) {
			t[p.Standing]++
		}
	}
	return t
}

// Mean is a metric's mean over the trials of one setting that judged the SLO.
func (c *Capacity) Mean(s Setting, metric string) (mean float64, ok bool) {
	n := 0.0
	for _, p := range c.At(s) {
		if value, has := p.Metrics[metric]; has && p.Standing != NotMeasured {
			mean, n = mean+value, n+1
		}
	}
	return mean / max(n, 1), n > 0
}

// Throughput is the keys a second that the job worked at one setting.
func (c *Capacity) Throughput(s Setting) (float64, bool) {
	keys, _ := c.Mean(s, "job.keys")
	seconds, _ := c.Mean(s, "job.seconds")
	if keys <= 0 || seconds <= 0 {
		return 0, false
	}
	return keys / seconds, true
}

// maxProbes is more than any search takes, and few enough to be reported quickly.
const maxProbes = 20_000

// check refuses a stored search that would be misread.
func (c *Capacity) check() error {
	switch {
	case c == nil:
		return nil
	case c.Confirm < 1:
		return fmt.Errorf("confirm: got %d, want at least 1", c.Confirm)
	case len(c.Probes) > maxProbes:
		return fmt.Errorf("probes: got %d, want at most %d", len(c.Probes), maxProbes)
	}
	for _, s := range append(c.Settings(), c.Own) {
		if s.Rate <= 0 || s.Rate > maxMagnitude {
			return fmt.Errorf("%g cannot be a rate", s.Rate)
		}
	}
	return nil
}

// audited is every trial whose audit bears on the variant.
func (v *Variant) audited() []Trial {
	trials := slices.Clip(v.Trials)
	if v.Capacity != nil {
		for _, p := range v.Capacity.Probes {
			trials = append(trials, p.Trial)
		}
	}
	return trials
}

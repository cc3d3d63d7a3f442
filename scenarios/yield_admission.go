package scenarios

import (
	"math"
	"slices"
	"strconv"

	"github.com/contend-lab/contend/scenarios/document"
)

// AdmissionSpec is a scheduler that lets work into the server by service level.
type AdmissionSpec struct {
	Slots          int              `json:"slots" default:"16" min:"1" max:"10_000" doc:"Requests, batches and queries in the server at once, over all levels."`
	ResourceGroups bool             `json:"resource_groups" default:"true" doc:"Also lower the CPU priority of levels with fewer shares, where the server allows."`
	Levels         Named[LevelSpec] `json:"levels" required:"true" doc:"The service levels."`
}

// LevelSpec is one service level.
type LevelSpec struct {
	Workloads   []string `json:"workloads" required:"true" doc:"What it serves: job, analytics, names of transactions, or traffic for all that no level names."`
	Type        string   `json:"type" default:"interactive" enum:"interactive,batch" doc:"Interactive work is shed when it cannot meet its timeout; batch work waits."`
	Shares      int      `json:"shares" default:"1000" min:"1" max:"1_000_000" doc:"Its part of the slots' time while several levels have work waiting."`
	Concurrency int      `json:"concurrency,omitempty" min:"1" max:"10_000" doc:"The most slots that it may hold."`
	Timeout     Duration `json:"timeout,omitempty" min:"100us" max:"24h" doc:"Interactive: the time from when a request is due by which it must end. Batch: work that has waited this long goes next."`
}

// The workloads that a service level may name beside transactions.
const (
	WorkloadTraffic   = "traffic"
	WorkloadJob       = "job"
	WorkloadAnalytics = "analytics"
)

// Admission is the compiled AdmissionSpec.
type Admission struct {
	Slots  int
	Levels []*Level
	// Transactions follows the plan's. Job and Analytics are nil where there is no such work on the server.
	Transactions   []*Level
	Job, Analytics *Level
}

// Level is one service level.
type Level struct {
	Name string
	LevelSpec
	// Nice is the thread priority that its statements should run at, from 0, the usual, to 19.
	Nice int
}

// Interactive reports whether the level's work may be shed.
func (l *Level) Interactive() bool { return l.Type == "interactive" }

// ResourceGroup names the MySQL resource group that gives the level its priority.
func (l *Level) ResourceGroup() string {
	if l.Nice == 0 {
		return "USR_default"
	}
	return "contend_nice_" + strconv.Itoa(l.Nice)
}

// niceFor is the priority at which a thread weighs shares against most: each step costs a fifth.
func niceFor(shares, most int) int {
	return min(19, int(math.Round(math.Log(float64(most)/float64(shares))/math.Log(1.25))))
}

func (c *compiler) admission(spec AdmissionSpec) *Admission {
	path, plan := []string{"admission", "levels"}, c.plan
	a := &Admission{Slots: spec.Slots}
	known := append(plan.Spec.Traffic.Transactions.Names(), WorkloadTraffic, WorkloadJob, WorkloadAnalytics)
	serving, most := map[string]*Level{}, 1
	for _, entry := range spec.Levels {
		level := &Level{Name: entry.Name, LevelSpec: entry.Value}
		a.Levels, most = append(a.Levels, level), max(most, level.Shares)
		place := at(path, entry.Name, "workloads")
		if len(level.Workloads) == 0 {
			c.fail(place, "want at least one workload")
		}
		if level.Concurrency > spec.Slots {
			c.fail(at(path, entry.Name, "concurrency"), "got %d, but there are only %d slots; lower it, or raise admission.slots", level.Concurrency, spec.Slots)
		}
		for _, name := range level.Workloads {
			switch other := serving[name]; {
			case !slices.Contains(known, name):
				c.fail(place, "there is no workload %q; %s", name, document.Suggest(name, known))
			case other != nil:
				c.fail(place, "%s is served by the level %s already", name, other.Name)
			case level.Interactive() && (name == WorkloadJob || name == WorkloadAnalytics):
				c.fail(place, "%s cannot be shed; give its level `type: batch`", name)
			}
			serving[name] = level
		}
	}
	if spec.ResourceGroups {
		for _, level := range a.Levels {
			level.Nice = niceFor(level.Shares, most)
		}
	}
	// Work without a level would pass the scheduler by, and take what the shares promise to others.
	levelOf := func(names ...string) *Level {
		for _, name := range names {
			if level := serving[name]; level != nil {
				return level
			}
		}
		c.fail(path, "no level serves %s; add it to one's workloads", names[0])
		return nil
	}
	for _, t := range plan.Transactions {
		if t.Name == WorkloadAnalytics && plan.Analytics != nil {
			c.fail(path, "a transaction is named analytics, as the analytical queries are here; rename it")
		}
		a.Transactions = append(a.Transactions, levelOf(t.Name, WorkloadTraffic))
	}
	c.checkWeights(path, a)
	if plan.Job != nil {
		a.Job, plan.Job.Yield.Admitted = levelOf(WorkloadJob), true
	}
	if plan.Analytics != nil && !plan.AnalyticsOnOLAP() {
		a.Analytics = levelOf(WorkloadAnalytics)
	}
	return a
}

// leastWeight is the smallest part of the traffic that a level may have. Its
// connections pass over all other requests to find their own.
const leastWeight = 1e-4

func (c *compiler) checkWeights(path []string, a *Admission) {
	weights, total := map[*Level]float64{}, 0.0
	for i, t := range c.plan.Transactions {
		weights[a.Transactions[i]] += t.Weight
		total += t.Weight
	}
	for _, level := range a.Levels {
		if weight := weights[level]; weight > 0 && weight < leastWeight*total {
			c.fail(at(path, level.Name), "it has less than one request in %.0f; raise the weights of its transactions, or give them to another level", 1/leastWeight)
		}
	}
}

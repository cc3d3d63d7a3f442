package predict

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/results/compare"
	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/scenarios/document"
	"github.com/contend-lab/contend/sim"
	"github.com/contend-lab/contend/workload"
)

// Plans resolves variants of the model's scenario, with a choice laid over the
// one that was calibrated. No names mean all that were calibrated. It refuses a
// question that the model cannot answer.
func (m *Model) Plans(variants []string, choice scenarios.Choice) ([]*scenarios.Plan, error) {
	scenario, err := scenarios.Parse(cmp.Or(m.path, "model")+" (its scenario)", m.Source)
	if err != nil {
		return nil, err
	}
	if len(variants) == 0 || slices.Contains(variants, "all") {
		variants = m.names()
	}
	// A size that is asked for must not lose to the override that calibration used.
	inherited := slices.DeleteFunc(slices.Clone(m.Set), func(setting string) bool {
		path, _, _ := strings.Cut(setting, "=")
		return choice.Size != "" && slices.Contains(m.SizeParams, strings.TrimPrefix(strings.TrimSpace(path), "params."))
	})
	plans, err := scenario.Plans(variants, scenarios.Choice{Size: cmp.Or(choice.Size, m.Size), Set: append(inherited, choice.Set...)})
	if err != nil {
		return nil, err
	}
	for _, plan := range plans {
		if err := sim.Check(plan); err != nil {
			return nil, err
		}
		if _, err := m.ask(plan); err != nil {
			return nil, err
		}
	}
	return plans, nil
}

func (m *Model) names() []string {
	var names []string
	for _, v := range m.Variants {
		names = append(names, v.Name)
	}
	return names
}

func (m *Model) variant(name string) *Variant {
	if i := slices.Index(m.names(), name); i >= 0 {
		return m.Variants[i]
	}
	return nil
}

// question is a plan seen from the calibration.
type question struct {
	*Variant
	plan       *scenarios.Plan
	calibrated scenarios.Spec
	// changed holds the paths at which the two differ.
	changed []string
	// growth is the data's size as a multiple of the calibrated.
	growth float64

	cores       int
	poolBytes   int64
	lockTimeout time.Duration
	undetected  bool
	warnings    []string
}

// The server settings that the model knows.
const (
	settingPool    = "innodb_buffer_pool_size"
	settingTimeout = "innodb_lock_wait_timeout"
	settingDetect  = "innodb_deadlock_detect"
)

// answerable matches the paths that a question may change. Whatever is not
// listed changes costs or locks in a way that only a server can show.
var answerable = regexp.MustCompile(`^(name|description|seed|trials|params|slo|prices|snapshot\.age|invariants|tables\..*\.rows|` +
	`traffic\.(rate|arrivals|connections|think|timeout|retry|warmup|baseline|duration|drain)|` +
	`traffic\.transactions\.[^\[]*\.(weight|retry|let)|.*\]\.sleep|job\.(batch|batching|workers|pace|retry|timeout)|` +
	`server\.(cpus|memory|iops|round_trip|settings\.(` + settingPool + `|` + settingTimeout + `|` + settingDetect + `)))($|[.\[])`)

func (m *Model) ask(plan *scenarios.Plan) (*question, error) {
	q := &question{Variant: m.variant(plan.Variant), plan: plan}
	if q.Variant == nil {
		return nil, document.Place{File: m.path}.Errorf("the variant %q was not calibrated; choose among %s, or calibrate it", plan.Variant, strings.Join(m.names(), ", "))
	}
	if err := json.Unmarshal(q.Plan, &q.calibrated); err != nil {
		return nil, err
	}
	// Both are written anew, so that a key which a later contend adds has its default on both sides.
	var sides [2]results.Variant
	for i, spec := range []scenarios.Spec{q.calibrated, plan.Spec} {
		var err error
		if sides[i].Plan, err = json.Marshal(spec); err != nil {
			return nil, err
		}
	}
	for _, d := range (compare.Pair{Base: &sides[0], Candidate: &sides[1]}).Differences() {
		path := strings.TrimPrefix(d.What, "plan.")
		param, isParam := strings.CutPrefix(path, "params.")
		if !answerable.MatchString(path) || isParam && !slices.Contains(m.SizeParams, param) && shapesData(plan, param) {
			return nil, plan.Errorf(strings.Split(path, "."), "only a server can show what a change here does to the costs and locks of %s; calibrate again with it", plan.Variant)
		}
		q.changed = append(q.changed, path)
	}
	for _, t := range plan.Transactions {
		if t.Weight > 0 && q.Steps[Begins(t.Name)] == nil {
			return nil, plan.Errorf([]string{"traffic", "transactions", t.Name}, "it did not run in the calibration; calibrate again with a weight above 0")
		}
	}
	var before, after float64
	for _, table := range q.calibrated.Tables {
		before += float64(table.Value.Rows)
		after += float64(table.Value.Rows) * q.growthOf(table.Name)
	}
	q.growth = max(after, 1) / max(before, 1)
	if err := q.readServer(); err != nil {
		return nil, err
	}
	return q, q.checkRange()
}

// shapesData reports whether the tables or any statement depend on a param.
func shapesData(plan *scenarios.Plan, param string) bool {
	word := regexp.MustCompile(`\b` + regexp.QuoteMeta(param) + `\b`)
	for _, table := range plan.Spec.Tables {
		for _, formula := range slices.Concat(table.Value.Let, table.Value.Columns) {
			if word.MatchString(string(formula.Value)) {
				return true
			}
		}
	}
	statements := slices.Clone(plan.Setup)
	for _, table := range plan.Tables {
		statements = append(statements, table.DDL)
	}
	if plan.Job != nil {
		statements = append(statements, plan.Job.Find, plan.Job.FindOLAP)
	}
	for step := range scenarios.Walk(plan.Steps()) {
		statements = append(statements, step.SQL)
	}
	return slices.ContainsFunc(statements, func(s *scenarios.Statement) bool { return s != nil && slices.Contains(s.Names, param) })
}

// rowsOf is a table's generated rows, and 0 for one that the scenario does not fill.
func rowsOf(spec scenarios.Spec, table string) int64 {
	if i := slices.Index(spec.Tables.Names(), table); i >= 0 {
		return spec.Tables[i].Value.Rows
	}
	return 0
}

func (q *question) growthOf(table string) float64 {
	if before := rowsOf(q.calibrated, table); before > 0 {
		return float64(rowsOf(q.plan.Spec, table)) / float64(before)
	}
	return 1
}

// readServer works out the machine that the question is about.
func (q *question) readServer() error {
	shape := sim.Shape(q.plan)
	q.cores = cmp.Or(shape.CPUs, q.Machine.Cores)
	setting := func(name string) string { return cmp.Or(shape.Settings[name], q.Machine.Settings[name]) }
	wrong := func(name, want string) error {
		return q.plan.Errorf([]string{"server", "settings", name}, "got %q, want %s", setting(name), want)
	}
	// MySQL's K, M and G are powers of 1024.
	pool, err := humanize.ParseBytes(regexp.MustCompile(`(?i)[kmgt]$`).ReplaceAllString(setting(settingPool), "${0}iB"))
	if err != nil || !between(float64(pool), PageBytes, 1<<60) {
		return wrong(settingPool, "a size such as 8G")
	}
	if q.poolBytes = int64(pool); shape.MemoryBytes > 0 && shape.Settings[settingPool] == "" {
		q.poolBytes = containers.BufferPoolBytes(shape.MemoryBytes)
	}
	seconds, err := strconv.Atoi(setting(settingTimeout))
	if err != nil || seconds < 1 {
		return wrong(settingTimeout, "whole seconds, at least 1")
	}
	q.lockTimeout = duration(float64(seconds))
	q.undetected = slices.Contains([]string{"off", "false", "0"}, strings.ToLower(setting(settingDetect)))
	return nil
}

// usablePool is the share of the buffer pool that is left for data, beside free
// pages, undo logs and locks.
const usablePool = 0.9

func (q *question) dataBytes() float64 { return float64(q.Machine.DataBytes) * q.growth }

// cached is the share of the data that the buffer pool holds.
func (q *question) cached() float64 { return min(usablePool*float64(q.poolBytes)/q.dataBytes(), 1) }

func (q *question) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(q.warnings, warning) {
		q.warnings = append(q.warnings, warning)
	}
}

// checkRange says where the question leaves what was calibrated.
func (q *question) checkRange() error {
	if q.cached() < 1 {
		data, pool := results.UnitBytes.Format(q.dataBytes()), results.UnitBytes.Format(float64(q.poolBytes))
		if q.Machine.Read.Mean(0) == 0 {
			return q.plan.Errorf([]string{"server", "memory"}, "%s of data outgrow the buffer pool of %s, and calibration saw no disk reads to learn from; set server.memory higher", data, pool)
		}
		q.warn("The data (%s) outgrows the buffer pool (%s), where the model is too hopeful: take its times as lower bounds, which a real run can exceed several times over, and ignore the error bands.", data, pool)
	}
	if q.cores != q.Machine.Cores {
		q.warn("The cores change from %d to %d: the model takes cores to scale perfectly, which no server does.", q.Machine.Cores, q.cores)
	}
	if slices.Contains(q.changed, "server.iops") {
		q.warn("The IOPS limit was not calibrated, and the model leaves out checkpoint writes, so a real disk runs out sooner.")
	}
	const far = 10
	if q.growth > far || q.growth < 1.0/far {
		q.warn("The data is %s times the calibrated size: the model keeps the calibrated query plans and index depths.", results.Number(q.growth))
	}
	if q.Offload != nil && RequestsSinceSnapshot(q.plan.Spec) > far*q.Offload.Requests {
		q.warn("The delta sync has over %d times the calibrated changes to copy, but keeps its calibrated time of %s s.", far, results.Number(q.Offload.Sync))
	}
	q.checkGrowth()
	if job := q.plan.Spec.Job; job != nil {
		if before := q.calibrated.Job.Batch; job.Batch > 2*before || job.Batch < before/far {
			q.warn("Batches of %d keys are far from the calibrated %d: the optimiser may choose other plans, which take other locks.", job.Batch, before)
		}
		if job.Batching != q.calibrated.Job.Batching {
			q.warn("Costs were calibrated with %s batches, not %s.", q.calibrated.Job.Batching, job.Batching)
		}
	}
	q.warnings = append(q.warnings, q.Notes...)
	return nil
}

// RequestsSinceSnapshot is about how many requests the delta sync must catch up on.
func RequestsSinceSnapshot(spec scenarios.Spec) float64 {
	_, trigger := workload.Timeline(spec)
	return peakRate(spec.Traffic) * trigger.Seconds()
}

// checkGrowth warns when the tables no longer stand to one another as they did.
func (q *question) checkGrowth() {
	for _, table := range q.calibrated.Tables {
		// Look-up tables keep their size at any scale.
		large := float64(table.Value.Rows) >= 1000
		if ratio := q.growthOf(table.Name) / q.growth; large && !between(ratio, 0.8, 1.25) {
			q.warn("The table %s does not grow with the others, but each statement keeps its calibrated cost and locks.", table.Name)
		}
	}
}

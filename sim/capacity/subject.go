package capacity

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/scenarios"
)

// subject is one variant under search.
type subject struct {
	*Search
	*results.Capacity
	plan    *scenarios.Plan
	result  *results.Result
	variant *results.Variant
	rates   rungs
	// left is the number of trials that the present question may still take.
	left int
}

// rungs are the settings of a ladder, the easiest first.
type rungs struct {
	settings      []results.Setting
	start, stride int
}

// errEnough ends a question that has used up its trials, or has lost its point
// because the variant broke an invariant.
var errEnough = errors.New("no more trials")

func (s *Search) newSubject(plan *scenarios.Plan, result *results.Result, variant *results.Variant) *subject {
	spec := plan.Spec
	scale := max(spec.Server.Scale, 1)
	own := results.Setting{Rate: spec.Traffic.Rate.Peak(), CPUs: scale * spec.Server.CPUs, MemoryBytes: int64(scale) * int64(spec.Server.Memory)}
	if job := spec.Job; job != nil {
		own.Batch, own.Workers, own.Pace = job.Batch, job.Workers, job.Pace
	}
	_, constant := spec.Traffic.Rate.Constant()
	variant.Capacity = &results.Capacity{
		Own: own, Profile: !constant, Confirm: s.Confirm,
		Probes: []results.Probe{}, Limit: results.Limit{Ending: results.Unsettled},
	}
	return &subject{s, variant.Capacity, plan, result, variant, s.rateRungs(own), s.Budget}
}

// ask gives a question its own budget, and saves its answer.
func (v *subject) ask(ctx context.Context, question func(context.Context) error) error {
	if v.variant.AuditFailed() {
		return nil
	}
	v.left = v.Budget
	if err := question(ctx); err != nil && !errors.Is(err, errEnough) {
		return err
	}
	return v.Save(v.result)
}

func (v *subject) ladder(r rungs) ladder {
	l := ladder{start: r.start, stride: r.stride, confirm: v.Search.Confirm}
	for _, setting := range r.settings {
		l.tallies = append(l.tallies, v.Tally(setting))
	}
	return l
}

// climb searches a ladder to its end.
func (v *subject) climb(ctx context.Context, r rungs) (ladder, error) {
	for {
		l := v.ladder(r)
		rung := l.next()
		if rung == none {
			return l, nil
		}
		if err := v.try(ctx, r.settings[rung]); err != nil {
			return v.ladder(r), err
		}
	}
}

// try runs one more trial of a setting, and saves it.
func (v *subject) try(ctx context.Context, setting results.Setting) error {
	if v.left == 0 || v.variant.AuditFailed() {
		return errEnough
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	v.left--
	set, err := v.changes(setting)
	if err != nil {
		return err
	}
	label := v.plan.Variant + " as it stands"
	if len(set) > 0 {
		label = v.plan.Variant + " with " + strings.Join(set, " ")
	}
	plan, err := v.Replan(v.plan.Variant, append(set, v.cutOff(setting)...))
	if err != nil {
		return fmt.Errorf("%s: %w", label, err)
	}
	v.Progress.Status(label)
	trial, err := v.Bench.Trial(ctx, plan, len(v.At(setting))+1)
	trial.Order = 1
	for _, other := range v.result.Variants {
		trial.Order += len(other.Capacity.Probes)
	}
	var probe results.Probe
	switch {
	case err == nil:
		probe = judge(plan, v.variant, setting, trial)
	case errors.Is(err, containers.ErrKilled) && setting.MemoryBytes != v.Own.MemoryBytes:
		probe = killed(setting, trial)
	default:
		return fmt.Errorf("%s: %w", label, err)
	}
	if setting == v.Own {
		v.variant.Trials = append(v.variant.Trials, trial)
	}
	v.Probes = append(v.Probes, probe)
	v.Limit = v.limit()
	if err := v.Save(v.result); err != nil {
		return fmt.Errorf("saving the trial of %s: %w", label, err)
	}
	v.Progress.Line(fmt.Sprintf("trial %d, %s: %s", trial.Order, label, outcome(probe)))
	return nil
}

func outcome(p results.Probe) string {
	switch {
	case p.Audit == results.AuditFail:
		return p.Reason
	case p.Standing == results.Missed:
		return fmt.Sprintf("missed (%s; ran out: %s)", p.Reason, p.Cause.Resource)
	case p.Standing == results.NotMeasured:
		return "says nothing of the server: " + p.Reason
	}
	return "kept"
}

// changes are the overrides that lead from the variant's own setting to another.
func (v *subject) changes(to results.Setting) ([]string, error) {
	if to.Rate == v.Own.Rate {
		return v.overrides(to), nil
	}
	rate, err := json.Marshal(v.plan.Spec.Traffic.Rate.WithPeak(to.Rate))
	return append(v.overrides(to), "traffic.rate="+string(rate)), err
}

// overrides is changes without the rate. Another server is stated in full, and not as a multiple.
func (v *subject) overrides(to results.Setting) []string {
	server, from := v.plan.Spec.Server, v.Own
	if server.Scale <= 1 || to.CPUs == from.CPUs && to.MemoryBytes == from.MemoryBytes {
		return to.Overrides(from)
	}
	from.CPUs, from.MemoryBytes = server.CPUs, int64(server.Memory)
	return append(to.Overrides(from), "server.scale=1")
}

// cutOff stops a job soon after its deadline, when the answer is known. At the
// variant's own setting the job runs to its end, as it does in any run.
func (v *subject) cutOff(setting results.Setting) []string {
	deadline, ok := v.variant.SLO["job.seconds"]
	if job := v.plan.Spec.Job; ok && job != nil && setting != v.Own {
		if limit := max(1.25*deadline, 1); limit < job.Timeout.Get().Seconds() {
			return []string{"job.timeout=" + time.Duration(limit*float64(time.Second)).String()}
		}
	}
	return nil
}

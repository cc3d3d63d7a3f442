package predict

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/scenarios/document"
	"github.com/contend-lab/contend/sim"
)

// Setting is plans at a choice that calibration did not see.
type Setting struct {
	Name  string
	Plans []*scenarios.Plan
}

// Setting resolves a choice for Validate, and refuses the calibrated one.
func (m *Model) Setting(variants []string, choice scenarios.Choice) (Setting, error) {
	s := Setting{Name: strings.Join(choice.Set, " ")}
	if choice.Size != "" {
		s.Name = strings.TrimSpace("size " + choice.Size + " " + s.Name)
	}
	plans, err := m.Plans(variants, choice)
	if err != nil {
		return s, err
	}
	for _, plan := range plans {
		if q, err := m.ask(plan); err != nil {
			return s, err
		} else if len(q.changed) > 0 {
			s.Plans = append(s.Plans, plan)
		}
	}
	if len(s.Plans) == 0 {
		return s, document.Place{File: m.path}.Errorf("%q is the setting that was calibrated, and proves nothing; choose another", s.Name)
	}
	return s, nil
}

// HeldOut proposes overrides to validate at: half and twice the rate, other
// batches and workers, and twice the data.
func (m *Model) HeldOut(variants []string) ([][]string, error) {
	plans, err := m.Plans(variants, scenarios.Choice{})
	if err != nil {
		return nil, err
	}
	spec := plans[0].Spec
	var all [][]string
	number := func(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }
	if rate, constant := spec.Traffic.Rate.Constant(); constant && rate > 0 {
		all = append(all, []string{"traffic.rate=" + number(rate/2)}, []string{"traffic.rate=" + number(rate*2)})
	} else {
		all = append(all, []string{fmt.Sprint("traffic.connections=", (spec.Traffic.Connections+2)/2)})
	}
	if job := spec.Job; job != nil {
		all = append(all, []string{fmt.Sprint("job.batch=", (job.Batch+3)/4), fmt.Sprint("job.workers=", job.Workers/2+2)})
	}
	for _, param := range spec.Params {
		if size, ok := document.ParseNumber(param.Value.Text); ok && slices.Contains(m.SizeParams, param.Name) {
			return append(all, []string{"params." + param.Name + "=" + number(2*size)}), nil
		}
	}
	return all, nil
}

// ErrAuditFailed means that a real trial broke an invariant.
var ErrAuditFailed = errors.New("a trial broke an invariant, so its figures are not worth predicting; 'contend run' shows which")

// Validate predicts each setting, then measures it in interleaved trials, and
// adds both to a validation as it goes.
func (m *Model) Validate(ctx context.Context, lab *sim.Lab, settings []Setting, trials int, out *results.Validation) error {
	for _, s := range settings {
		if err := m.validate(ctx, lab, s, trials, out); err != nil {
			return err
		}
	}
	return nil
}

func (m *Model) validate(ctx context.Context, lab *sim.Lab, s Setting, trials int, out *results.Validation) error {
	var predicted results.Result
	if err := m.Predict(ctx, s.Plans, 0, &predicted); err != nil {
		return err
	}
	measured := make([]results.Variant, len(s.Plans))
	for round := 1; round <= trials; round++ {
		for i, plan := range s.Plans {
			trial, err := lab.Trial(ctx, plan, round)
			if err == nil && trial.Audit == results.AuditFail {
				err = ErrAuditFailed
			}
			if err != nil {
				return fmt.Errorf("%s at %s: %w", plan.Variant, s.Name, err)
			}
			measured[i].Trials = append(measured[i].Trials, trial)
			lab.Progress.Line(fmt.Sprintf("%s at %s: trial %d/%d done", plan.Variant, s.Name, round, trials))
		}
	}
	for i, plan := range s.Plans {
		for side, v := range []*results.Variant{&measured[i], &predicted.Variants[i]} {
			if len(v.ValidTrials()) < len(v.Trials) {
				out.Warnings = append(out.Warnings, fmt.Sprintf("%s at %s, %s: %s.", plan.Variant, s.Name, []string{"measured", "predicted"}[side], v.CheckValidity().Reason))
			}
		}
		q, err := m.ask(plan)
		if err != nil {
			return err
		}
		for _, band := range predicted.Predicted.Bands {
			values, linear := measured[i].Values(band.Metric), q.linear(band.Metric)
			if band.Variant == plan.Variant && len(values) > 0 && !math.IsNaN(linear) {
				out.Points = append(out.Points, results.ValidationPoint{Setting: s.Name, Band: band, Linear: linear, Measured: values})
			}
		}
	}
	return nil
}

// linear is the back of an envelope: the job's time and CPU grow with the data,
// the traffic's CPU and latency with its rate, and deadlocks with both.
func (q *question) linear(metric string) float64 {
	value, rate, length := MeanOf(q.Measured, metric), peakRate(q.plan.Spec.Traffic)/peakRate(q.calibrated.Traffic), q.growth
	window := MeanOf(q.Measured, "db.cpu_seconds") / MeanOf(q.Measured, "db.cpu_mean")
	if q.plan.Job == nil {
		length = q.plan.Spec.Traffic.Duration.Get().Seconds() / window
	}
	switch metric {
	case "job.seconds":
		if pace := q.plan.Job.Pace; pace > 0 {
			return max(value, MeanOf(q.Measured, "job.keys")/pace) * length
		}
		return value * length
	case "db.cpu_seconds":
		return (value + MeanOf(q.Measured, "baseline.db.cpu_mean")*window*(rate-1)) * length
	case "db.deadlocks":
		return value * rate * length
	default:
		return value * rate
	}
}

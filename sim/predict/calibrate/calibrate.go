// Package calibrate learns a scenario's model from short runs on a real server.
package calibrate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/scenarios/document"
	"github.com/contend-lab/contend/sim"
	"github.com/contend-lab/contend/sim/predict"
	"github.com/contend-lab/contend/workload"
	"github.com/contend-lab/contend/workload/mysql"
)

// Calibrator makes models on a lab's servers.
type Calibrator struct {
	Lab *sim.Lab
	// Trials is the number of real trials of each variant.
	Trials int
	// Length multiplies the time spent on each measurement; 1 is usual.
	Length float64
}

func (c Calibrator) span(usual time.Duration) time.Duration {
	return time.Duration(float64(usual) * c.Length)
}

// Calibrate models plans, which the choice resolved from the scenario in source.
func (c Calibrator) Calibrate(ctx context.Context, source []byte, choice scenarios.Choice, plans []*scenarios.Plan) (*predict.Model, error) {
	model := &predict.Model{
		Kind: predict.Kind, Format: predict.Format, Scenario: plans[0].Spec.Name, Size: choice.Size, Set: choice.Set,
		Calibrated: time.Now().UTC().Truncate(time.Second), Source: source, SizeParams: sizeParams(source, choice, plans[0]),
	}
	if err := Check(plans); err != nil {
		return nil, err
	}
	var prepared results.Result
	if err := c.Lab.Prepare(ctx, plans, &prepared); err != nil {
		return nil, err
	}
	model.Environment = prepared.Environment
	for _, plan := range plans {
		began := time.Now()
		resolved, err := json.Marshal(plan.Spec)
		if err != nil {
			return nil, err
		}
		v := &predict.Variant{Name: plan.Variant, Plan: resolved, Steps: map[string]*predict.Step{}, TrafficCPU: 1, JobCPU: 1}
		model.Variants = append(model.Variants, v)
		if err := (&calibration{Calibrator: c, Variant: v, plan: plan}).run(ctx, model); err != nil {
			return nil, fmt.Errorf("calibrating %s: %w", plan.Variant, mysql.Blame(plan, err))
		}
		c.Lab.Progress.Line(fmt.Sprintf("calibrated %s in %.0f s", plan.Variant, time.Since(began).Seconds()))
	}
	return model, nil
}

// Check refuses plans that the simulator has no model for.
func Check(plans []*scenarios.Plan) error {
	for _, plan := range plans {
		if plan.Analytics != nil {
			return plan.Errorf([]string{"analytics"}, "the simulator has no model of analytical queries; measure them with 'contend run'")
		}
	}
	return nil
}

// sizeParams finds the params of which twice the value gives a table other rows.
func sizeParams(source []byte, choice scenarios.Choice, plan *scenarios.Plan) (names []string) {
	scenario, err := scenarios.Parse(plan.Spec.Name, source)
	if err != nil {
		return nil
	}
	for _, param := range plan.Spec.Params {
		number, ok := document.ParseNumber(param.Value.Text)
		if !ok {
			continue
		}
		set := append(slices.Clone(choice.Set), fmt.Sprintf("params.%s=%v", param.Name, 2*number))
		doubled, err := scenario.Plan(plan.Variant, scenarios.Choice{Size: choice.Size, Set: set})
		if err == nil && !slices.EqualFunc(doubled.Tables, plan.Tables, func(a, b *scenarios.Table) bool { return a.Rows == b.Rows }) {
			names = append(names, param.Name)
		}
	}
	return names
}

// calibration is that of one variant, in progress.
type calibration struct {
	Calibrator
	*predict.Variant
	plan *scenarios.Plan
	// warm and cold timed the statements on two servers.
	warm, cold *stopwatch
	batches    []workload.Batch
	// requested numbers the requests, so that no two share values made from it.
	requested uint64
}

func (c *calibration) run(ctx context.Context, model *predict.Model) error {
	c.status("timing statements")
	if err := c.onServer(ctx, c.timeCosts); err != nil {
		return err
	}
	c.status("reading locks")
	if err := c.onServer(ctx, c.observeAtRest); err != nil {
		return err
	}
	// A statement that the warm server never met has only its cold timings.
	timings := c.cold.timings
	maps.Copy(timings, c.warm.timings)
	for label, all := range timings {
		fit(c.step(label), all, c.Machine.Read.Mean(0))
	}
	return c.anchor(ctx, model)
}

// onServer does some work on a server with fresh data.
func (c *calibration) onServer(ctx context.Context, work func(context.Context, containers.Server) error) (err error) {
	server, err := sim.StartServer(ctx, c.Lab.Backend, c.plan, c.Lab.Progress)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	facts := server.Facts()
	switch usage, err := server.Usage(); {
	case facts.MariaDB:
		return errors.New("MariaDB has no data_locks to learn lock footprints from; calibrate on MySQL 8.0 or later")
	case err != nil || !usage.HasCPU || !facts.Owned || facts.CPUs == 0:
		return errors.New("calibration needs a server of its own whose CPU time can be read from here; use --backend local, or Docker on Linux")
	case strings.EqualFold(facts.Settings["performance_schema"], "OFF"):
		return c.plan.Errorf([]string{"server", "settings", "performance_schema"}, "calibration reads locks from performance_schema; turn it on")
	}
	c.Machine.Cores, c.Machine.Settings = facts.CPUs, facts.Settings
	return work(ctx, server)
}

func (c *calibration) status(text string) { c.Lab.Progress.Status(c.plan.Variant + ": " + text) }

func (c *calibration) step(label string) *predict.Step {
	if c.Steps[label] == nil {
		c.Steps[label] = new(predict.Step)
	}
	return c.Steps[label]
}

func (c *calibration) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(c.Notes, note) {
		c.Notes = append(c.Notes, note)
	}
}

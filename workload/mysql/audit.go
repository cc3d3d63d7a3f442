package mysql

import (
	"context"
	"fmt"
	"strings"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/scenarios/expression"
	"github.com/contend-lab/contend/workload"
)

// sampleRows is how many violations of an invariant are kept to be shown.
const sampleRows = 3

// Audit runs the plan's invariants on data at rest.
func Audit(ctx context.Context, endpoint containers.Endpoint, plan *scenarios.Plan) (results.Audit, []results.Invariant, error) {
	env := NewEnv(endpoint)
	defer env.Close()
	c, err := env.open(ctx)
	if err != nil {
		return results.AuditSkipped, nil, err
	}
	defer c.Close()
	verdict := results.AuditPass
	var checks []results.Invariant
	for i, query := range plan.Invariants {
		check := results.Invariant{Name: plan.Spec.Invariants[i].Name}
		var sample [][]scenarios.Value
		columns, err := c.runScript(plan, query, func(row []scenarios.Value) {
			if check.Violations++; len(sample) < sampleRows {
				sample = append(sample, row)
			}
		})
		if err != nil {
			return results.AuditSkipped, nil, err
		}
		for _, row := range sample {
			cells := make([]string, len(row))
			for j, v := range row {
				cells[j] = fmt.Sprintf("%s=%.80s", columns[j], expression.Text(v))
			}
			check.Sample, verdict = append(check.Sample, strings.Join(cells, ", ")), results.AuditFail
		}
		checks = append(checks, check)
	}
	return verdict, checks, nil
}

// runScript runs a statement of the scenario that needs only its params.
func (c *conn) runScript(plan *scenarios.Plan, s *scenarios.Statement, each func([]scenarios.Value)) ([]string, error) {
	args, err := workload.Arguments(plan, plan.NewScope(0), s, nil)
	if err != nil {
		return nil, err
	}
	columns, err := c.Scan(s, args, each)
	if err != nil {
		return nil, Blame(plan, &workload.StepError{Label: s.Label, Path: s.Path, Err: err})
	}
	return columns, nil
}

package report

import (
	"encoding/json"
	"io"

	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/results/compare"
)

type runSummary struct {
	Scenario string           `json:"scenario"`
	Verdict  verdict          `json:"verdict"`
	Variants []variantSummary `json:"variants"`
}

type variantSummary struct {
	Name         string                   `json:"name"`
	Rank         int                      `json:"rank,omitempty"`
	AuditsPassed bool                     `json:"audits_passed"`
	ValidTrials  int                      `json:"valid_trials"`
	SLO          []results.SLOCheck       `json:"slo,omitempty"`
	Metrics      map[string]metricSummary `json:"metrics"`
}

type metricSummary struct {
	Mean   float64         `json:"mean"`
	Change *compare.Change `json:"change,omitempty"`
}

// JSON writes, for each result, one line with its verdict and each metric's
// mean and change against the baseline.
func JSON(w io.Writer, rs ...*results.Result) error {
	for _, r := range rs {
		s, names := newStudy(r), results.MetricNames(r)
		variants := each(s.Variants, func(v *variant) variantSummary {
			return variantSummary{v.Name, v.Rank, v.AuditsPassed(), len(v.ValidTrials()), v.Checks, s.summarise(v, names)}
		})
		if err := json.NewEncoder(w).Encode(runSummary{s.Scenario, s.Verdict(), variants}); err != nil {
			return err
		}
	}
	return nil
}

func (s *study) summarise(v *variant, names []string) map[string]metricSummary {
	metrics := map[string]metricSummary{}
	for _, name := range names {
		mean, ok := s.mean(v, name)
		if !ok {
			continue
		}
		summary := metricSummary{Mean: mean}
		if s.Baseline != nil && v != s.Baseline {
			if e, ok := s.effect(s.Baseline, v, describe(name)); ok {
				summary.Change = &e.change
			}
		}
		metrics[name] = summary
	}
	return metrics
}

package report

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/results/compare"
)

func prediction() *results.Result {
	r := &results.Result{Format: 1, Scenario: "s", Environment: results.Environment{Backend: results.SimulatorBackend},
		Predicted: &results.Prediction{Bands: []results.Band{{Variant: "a", Metric: "job.seconds", Value: 10, Low: 8, High: 12.5}}}}
	v := results.Variant{Name: "a"}
	for range 3 {
		v.Trials = append(v.Trials, results.Trial{Audit: results.AuditSkipped, Valid: true, Simulated: 1,
			Metrics: results.Metrics{"job.seconds": 10, "shards.moved_bytes": 2e9, "shards.moved_percent": 25}, Warnings: []string{"first warning", "second warning"}})
	}
	r.Variants = append(r.Variants, v)
	return r
}

func TestEveryRenderingSaysThatAResultIsPredicted(t *testing.T) {
	page := []string{"Predicted, not measured", "nothing was audited", "8 to 12.5 s", "second warning", "2 GB, 25% of the data"}
	for name, c := range map[string]struct {
		write func(io.Writer, ...*results.Result) error
		want  []string
	}{
		"html": {HTML, page}, "markdown": {Markdown, page}, "terminal": {Terminal, page}, "json": {JSON, page[:2]},
		"csv":   {CSV, []string{"scenario,predicted,", "s,true,"}},
		"bench": {Bench, []string{"backend: simulator"}},
		"junit": {func(w io.Writer, rs ...*results.Result) error { return JUnit(w, rs[0]) }, []string{"contend predict", "a prediction is not audited"}},
		"compare": {func(w io.Writer, rs ...*results.Result) error {
			verdict, err := compare.Gate(rs[0], prediction(), compare.Selection{}, compare.DefaultRules(0.1))
			if err != nil {
				return err
			}
			return GateTerminal(w, verdict)
		}, []string{"(predicted, not measured)", "seeds of the simulator"}},
	} {
		var out bytes.Buffer
		if err := c.write(&out, prediction()); err != nil {
			t.Fatal(name, err)
		}
		for _, want := range c.want {
			if !strings.Contains(oneLine(out.String()), want) {
				t.Errorf("%s does not say %q", name, want)
			}
		}
	}
}

func TestAValidationShowsMissesNoiseAndRanking(t *testing.T) {
	point := func(variant string, value float64, measured ...float64) results.ValidationPoint {
		return results.ValidationPoint{Setting: "x=1", Linear: 20, Measured: measured,
			Band: results.Band{Variant: variant, Metric: "job.seconds", Value: value, Low: value * 0.8, High: value * 1.2}}
	}
	var out bytes.Buffer
	err := Validation(&out, &results.Validation{Scenario: "s", Points: []results.ValidationPoint{point("a", 11, 10, 10), point("b", 10, 16, 25)}})
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"x=1 a 10 s 11 s 10% 100% 0%", "x=1 b 20 s 10 s 50% 0% 46%", "Job time 2 30% 50% 50% 23% 1 of 2 0 of 1"} {
		if !strings.Contains(oneLine(out.String()), want) {
			t.Errorf("no %q in\n%s", want, &out)
		}
	}
}

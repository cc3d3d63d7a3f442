package main

import (
	"slices"
	"testing"
	"time"

	"github.com/contend-lab/contend/results"
)

func TestOnlyTheResultThatIsDrawnKeepsItsTimelines(t *testing.T) {
	// A day of 0 is a result that does not say when it started.
	for latest, days := range [][]int{{3, 1, 2}, {2, 2, 1}, {3, 0, 1}} {
		var paths []string
		for _, day := range days {
			trial := results.Trial{Audit: results.AuditPass, Series: results.Series{results.SeriesCPU: {{1, 2}}}}
			r := results.Result{Format: results.Format, Scenario: "s", Variants: []results.Variant{{Name: "v", Trials: []results.Trial{trial}}}}
			r.Started, paths = time.Time{}.AddDate(0, 0, day), append(paths, t.TempDir())
			if err := r.Write(paths[len(paths)-1]); err != nil {
				t.Fatal(err)
			}
		}
		rs, err := readResults(paths, true)
		if err != nil {
			t.Fatal(err)
		}
		kept := func(r *results.Result) bool { return len(r.Variants[0].Trials[0].Series) > 0 }
		if slices.IndexFunc(rs, kept) != latest || slices.ContainsFunc(rs[latest+1:], kept) {
			t.Errorf("days %v: want timelines in result %d alone", days, latest)
		}
	}
}

package report

import (
	"encoding/csv"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/contend-lab/contend/results"
)

// CSV writes one row for each trial, valid or not, and one column for each
// metric. A metric that was not measured is an empty field. If any result is a
// prediction, a second column says which are.
func CSV(w io.Writer, rs ...*results.Result) error {
	names := results.MetricNames(rs...)
	rows := [][]string{append([]string{"scenario", "size", "started", "variant", "round", "audit", "valid"}, each(names, inert)...)}
	predictions := slices.ContainsFunc(rs, func(r *results.Result) bool { return r.Predicted != nil })
	if predictions {
		rows[0] = slices.Insert(rows[0], 1, "predicted")
	}
	for _, r := range rs {
		started := ""
		if !r.Started.IsZero() {
			started = r.Started.UTC().Format(time.RFC3339)
		}
		for _, v := range r.Variants {
			for i, t := range v.Trials {
				row := []string{inert(r.Scenario), inert(r.Size), started, inert(v.Name), strconv.Itoa(v.Round(i)), string(t.Audit), strconv.FormatBool(t.Valid)}
				if predictions {
					row = slices.Insert(row, 1, strconv.FormatBool(r.Predicted != nil))
				}
				rows = append(rows, append(row, each(names, func(name string) string {
					if value, ok := t.Metrics[name]; ok {
						return strconv.FormatFloat(value, 'f', -1, 64)
					}
					return ""
				})...))
			}
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// inert keeps a spreadsheet from taking text for a formula.
func inert(text string) string {
	if strings.IndexAny(strings.TrimSpace(text), "=+-@") == 0 {
		return "'" + text
	}
	return text
}

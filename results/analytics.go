package results

import "strings"

// Analytics is a variant's analytical queries, in the terms a diagram needs.
type Analytics struct {
	// RunOn is "primary" or "olap".
	RunOn   string `json:"run_on"`
	Streams int    `json:"streams,omitempty"`
	// Think and SyncEvery are durations in words; the second is empty on the primary.
	Think     string  `json:"think,omitempty"`
	SyncEvery string  `json:"sync_every,omitempty"`
	Queries   []Query `json:"queries,omitempty"`
	// Build and Refresh are the warehouse's own SQL.
	Build   []string `json:"build,omitempty"`
	Refresh []string `json:"refresh,omitempty"`
}

// Query is an analytical query, with the SQL that its variant ran.
type Query struct {
	Name string `json:"name"`
	SQL  string `json:"sql"`
}

// analyticsLabel names what follows "analytics." in a metric, or returns "".
func analyticsLabel(rest string) string {
	dot := strings.LastIndex(rest, ".")
	known := analyticsLabels[rest[dot+1:]]
	if known != "" && dot >= 0 {
		known += " of " + rest[:dot]
	}
	return known
}

var analyticsLabels = map[string]string{
	"queries":               "queries asked",
	"unfinished":            "queries unfinished",
	"per_second":            "answer rate",
	"mean_ms":               "mean query time",
	"p50_ms":                "median query time",
	"p99_ms":                "p99 query time",
	"max_ms":                "longest query time",
	"freshness_seconds":     "age of answers",
	"freshness_max_seconds": "age of the oldest answer",
	"storage_bytes":         "total storage",
	"primary_bytes":         "storage on the primary",
	"olap_bytes":            "storage in the OLAP store",
	"built_bytes":           "storage added by the build",
	"build_seconds":         "build time",
	"refresh_seconds":       "mean sync and refresh time",
	"syncs":                 "delta syncs",
}

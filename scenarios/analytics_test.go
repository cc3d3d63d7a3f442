package scenarios

import (
	"strings"
	"testing"
)

func TestAnalyticsKeysAreChecked(t *testing.T) {
	const base = "{format: 1, name: t, tables: {t: {ddl: CREATE TABLE t (id INT)}}, traffic: {rate: 1, transactions: {read: {steps: [SELECT 1]}}},\n analytics: "
	for keys, want := range map[string]string{
		`{queries: {}}`:                        "analytics.queries",
		`{queries: {q: {sql: DELETE FROM t}}}`: "analytics.queries.q.sql: got DELETE, want a SELECT",
		`{queries: {q: {sql: SELECT 1, let: {day: 1}, sql_olap: "SELECT :dya"}}}`:  `analytics.queries.q.sql_olap: unknown name "dya"`,
		`{queries: {q: {sql: SELECT 1}}, refresh: [DELETE FROM a; DELETE FROM b]}`: "analytics.refresh.1: holds several statements",
		`{queries: {q: {sql: SELECT 1}}, streams: 0}`:                              "analytics.streams: got 0",
		`{queries: {q: {sql: SELECT 1}}, run_on: olap}, offload: {engine: spark}`:  "analytics.run_on: analytics run on DuckDB only",
	} {
		scenario, err := Parse("t.yaml", []byte(base+keys+"}"))
		if err == nil {
			_, err = scenario.Plans(nil, Choice{})
		}
		if err == nil || !strings.HasPrefix(err.Error(), "t.yaml:2: "+want) {
			t.Errorf("%s: got %v, want %q on line 2", keys, err, want)
		}
	}
}

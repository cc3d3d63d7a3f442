package shard

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/workload"
)

// querist makes up queries of the bank, many of which cannot run on shards.
type querist struct {
	*rand.Rand
	aliases int
}

// item is a table in a query, with two columns. The first is its partition column, if it has one.
type item struct{ sql, key, other string }

func pick[T any](q *querist, choices ...T) T { return choices[q.IntN(len(choices))] }

func (q *querist) table(depth int) item {
	q.aliases++
	alias := fmt.Sprint("t", q.aliases)
	t := pick(q, item{"accounts", "id", "tier"}, item{"visits", "account", "id"}, item{"visits", "account", "id"}, item{"tiers", "id", "rate"})
	if depth > 0 && q.IntN(4) == 0 {
		t = item{"(" + q.query(depth-1, nil, 2) + ")", "c1", "c2"}
	}
	return item{t.sql + " " + alias, alias + "." + t.key, alias + "." + t.other}
}

func (q *querist) column(items []item) string {
	t := pick(q, items...)
	return pick(q, t.key, t.key, t.key, t.key, t.other)
}

func (q *querist) condition(depth int, own, visible []item) string {
	left := q.column(own)
	switch n := q.IntN(10); {
	case n < 4:
		return left + " = " + q.column(visible)
	case n < 6:
		return fmt.Sprintf("%s = %d", left, 1+q.IntN(9))
	case n == 6:
		return fmt.Sprintf("%s %s (%d, %d)", left, pick(q, "IN", "IN", "NOT IN"), 1+q.IntN(9), 1+q.IntN(9))
	case n == 7 && depth > 0:
		return left + pick(q, " IN (", " IN (", " NOT IN (") + q.query(depth-1, visible, 1) + ")"
	case n == 8 && depth > 0:
		return pick(q, "EXISTS (", "NOT EXISTS (") + q.query(depth-1, visible, 1) + ")"
	}
	return "(" + left + pick(q, " IS NULL", " < 50", " = 2 OR "+q.column(own)+" = 3") + ")"
}

func (q *querist) query(depth int, outer []item, columns int) string {
	own := []item{q.table(depth)}
	from := own[0].sql
	for range pick(q, 0, 0, 1, 1, 2) {
		next := q.table(depth)
		on := q.column([]item{next}) + " = " + q.column(own)
		if own = append(own, next); q.IntN(3) == 0 {
			on += " AND " + q.condition(0, own, own)
		}
		from += pick(q, " JOIN ", " LEFT JOIN ", " RIGHT JOIN ") + next.sql + " ON " + on
	}
	where := []string{"TRUE"}
	if outer != nil && q.IntN(4) > 0 {
		where = append(where, q.column(own)+" = "+q.column(outer))
	}
	for range q.IntN(3) {
		where = append(where, q.condition(depth, own, slices.Concat(own, outer)))
	}
	first, second := q.column(own), q.column(own)
	list, tail := []string{first + " c1", second + " c2"}, ""
	switch q.IntN(7) {
	case 0:
		list[0] = "DISTINCT " + list[0]
	case 1:
		list[1], tail = pick(q, "COUNT(", "SUM(", "MAX(")+second+") c2", " GROUP BY "+first
	case 2:
		list = []string{pick(q, "MIN(", "COUNT(") + first + ") c1", "SUM(" + second + ") c2"}
	case 3:
		if columns == 2 {
			tail = " ORDER BY c1 DESC, c2 LIMIT 5"
		}
	}
	return "SELECT " + strings.Join(list[:columns], ", ") + " FROM " + from + " WHERE " + strings.Join(where, " AND ") + tail
}

func randomQueriesAreRefusedOrRight(t *testing.T, b *bank) {
	r, single, q := b.teller(t), b.unsharded(t), &querist{Rand: rand.New(rand.NewPCG(1, 1))}
	routed, spec := r.connect(), r.plan.Spec
	answer := func(c workload.Conn, s *scenarios.Statement) (rows []string) {
		if _, err := c.Scan(s, nil, func(row []scenarios.Value) { rows = append(rows, fmt.Sprint(row)) }); err != nil {
			t.Fatalf("%s\n%v", s.Text, err)
		}
		return slices.Sorted(slices.Values(rows))
	}
	const queries = 600
	for range queries {
		sql := q.query(1, nil, 2)
		spec.Traffic.Transactions = scenarios.Named[scenarios.TransactionSpec]{{Name: "ask", Value: scenarios.TransactionSpec{Weight: 1, Steps: []scenarios.StepSpec{{SQL: sql}}}}}
		plan, err := scenarios.Compile(spec)
		if err != nil {
			if !strings.Contains(err.Error(), "it may run on several shards") {
				t.Fatalf("%s\n%v", sql, err)
			}
			continue
		}
		r.shards = plan.Shards
		s := plan.Transactions[0].Steps[0].SQL
		if want, got := answer(single, s), answer(routed, s); !slices.Equal(got, want) {
			t.Errorf("%s\ngot  %d rows: %.200s\nwant %d rows: %.200s", sql, len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
		}
	}
	if m := r.Metrics(); min(m["shards.pruned_statements"], m["shards.scattered_statements"]) < queries/10 {
		t.Errorf("too few queries were taken to show anything: %v", m)
	}
}

package routing

import (
	"math/big"
	"slices"
	"strings"

	"github.com/contend-lab/contend/scenarios/expression"
)

// Merge makes one answer of the shards' rows. The zero value leaves them as they come.
type Merge struct {
	// folds, one a column, make one row of all.
	folds []fold
	order []ordering
	limit *Key
}

type ordering struct {
	column     int
	descending bool
}

// fold combines two values that are not NULL.
type fold func(a, b expression.Value) expression.Value

// Plain reports whether rows may be handed on as they come.
func (m Merge) Plain() bool { return m.folds == nil && m.order == nil && m.limit == nil }

// Apply takes the shards' rows, or the first of each, and how many they had in
// all. It returns the same two for the merged answer, and may change the rows.
func (m Merge) Apply(rows [][]expression.Value, count int64, args []expression.Value) ([][]expression.Value, int64) {
	if m.folds != nil && len(rows) > 0 {
		for _, row := range rows[1:] {
			for i, v := range row {
				if rows[0][i] == nil {
					rows[0][i] = v
				} else if v != nil {
					rows[0][i] = m.folds[i](rows[0][i], v)
				}
			}
		}
		count = 1
	}
	slices.SortStableFunc(rows, func(a, b []expression.Value) int {
		for _, by := range m.order {
			if order := expression.Compare(a[by.column], b[by.column]); order != 0 && by.descending {
				return -order
			} else if order != 0 {
				return order
			}
		}
		return 0
	})
	if m.limit != nil {
		// The servers have refused any other kind of limit.
		if limit, ok := m.limit.Value(args).(int); ok && limit >= 0 {
			count = min(count, int64(limit))
		}
	}
	return rows[:min(count, int64(len(rows)))], count
}

func least(a, b expression.Value) expression.Value {
	return slices.MinFunc([]expression.Value{a, b}, expression.Compare)
}

func greatest(a, b expression.Value) expression.Value {
	return slices.MaxFunc([]expression.Value{a, b}, expression.Compare)
}

// sum keeps the type that the server gave: an int for COUNT, and a float64 or
// an exact decimal for SUM.
func sum(a, b expression.Value) expression.Value {
	x, _ := new(big.Rat).SetString(expression.Text(a))
	y, _ := new(big.Rat).SetString(expression.Text(b))
	x.Add(x, y)
	switch a.(type) {
	case int:
		return int(x.Num().Int64())
	case float64:
		total, _ := x.Float64()
		return total
	}
	_, digits, _ := strings.Cut(expression.Text(a), ".")
	_, others, _ := strings.Cut(expression.Text(b), ".")
	return expression.Decimal(x.FloatString(max(len(digits), len(others))))
}

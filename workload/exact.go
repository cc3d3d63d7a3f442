package workload

import (
	"fmt"
	"math/big"

	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/scenarios/expression"
)

// exact is a number as it would be written into SQL; ok is false for anything else.
func exact(v scenarios.Value) (n *big.Rat, ok bool) {
	switch v.(type) {
	case int, uint64, float64, scenarios.Decimal:
		return new(big.Rat).SetString(expression.Text(v))
	default:
		return nil, false
	}
}

// add sums two numbers without rounding or overflow, as the server would have
// in a DECIMAL column. Both must be numbers.
func add(a, b scenarios.Value) scenarios.Value {
	x, _ := exact(a)
	y, _ := exact(b)
	x.Add(x, y)
	if x.IsInt() && x.Num().IsInt64() {
		return int(x.Num().Int64())
	}
	places, _ := x.FloatPrec()
	return scenarios.Decimal(x.FloatString(places))
}

// identity is equal for two lists of values exactly when they read the same.
func identity(values []scenarios.Value) string {
	var text []byte
	for _, v := range values {
		text = fmt.Appendf(text, "%t%q", v == nil, expression.Text(v))
	}
	return string(text)
}

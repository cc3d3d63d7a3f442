// Package routing works out, from SQL alone, on which shards a statement must
// run and how their answers combine. It refuses what would not give the answer
// of one server that held all the rows.
package routing

import (
	"fmt"
	"math/big"
	"strings"
	"unicode"

	"github.com/contend-lab/contend/scenarios/expression"
)

// Place is the shard of a key, from 0, by Lamping and Veach's jump consistent
// hash. A shard added to n takes 1/(n+1) of the keys, and no other key moves.
func Place(key uint64, count int) int {
	shard := 0
	for jumps := uint64(0); ; jumps++ {
		// The key stays until the count passes next, which makes a move at each count i as likely as 1/i.
		chance := float64(expression.Mix(key, jumps)>>11+1) / (1 << 53)
		next := float64(shard+1) / chance
		if next >= float64(count) {
			return shard
		}
		shard = int(next)
	}
}

// Hash turns a value of the partition columns into a key for Place. Values that
// the server takes as equal give the same key.
func (s *Schema) Hash(v expression.Value) (uint64, error) {
	if v == nil {
		return 0, nil
	}
	if s.kind == text {
		return hashText(v)
	}
	switch x := v.(type) {
	case int:
		return uint64(x), nil
	case uint64:
		return x, nil
	case bool:
		if x {
			return 1, nil
		}
		return 0, nil
	}
	whole, fraction, _ := strings.Cut(expression.Text(v), ".")
	n, ok := new(big.Int).SetString(whole, 10)
	switch {
	case !ok || strings.Trim(fraction, "0") != "":
		return 0, fmt.Errorf("the partition column holds whole numbers, and %.40q is not one", expression.Text(v))
	case n.Sign() < 0:
		return uint64(n.Int64()), nil
	}
	return n.Uint64(), nil
}

// hashText leaves out case and padding, which most collations ignore. Which
// other letters are equal only the server's collation knows.
func hashText(v expression.Value) (uint64, error) {
	data, binary := v.([]byte)
	key := string(data)
	if !binary {
		key = expression.Text(v)
		if strings.ContainsFunc(key, func(r rune) bool { return r > unicode.MaxASCII }) {
			return 0, fmt.Errorf("the key %.40q is not ASCII, and the server may take it as equal to one on another shard; partition by a number", key)
		}
	}
	return uint64(expression.NewStream(strings.ToLower(strings.TrimRight(key, " \x00")))), nil
}

package expression

import (
	"math"
	"math/bits"
	"math/rand/v2"
)

// zipfRank draws k from 1..n with probability proportional to k^-skew, by
// Hörmann and Derflinger's rejection-inversion. math/rand's Zipf needs a skew
// above 1, and real access patterns mostly lie below.
func zipfRank(random *rand.Rand, n, skew float64) int {
	q := 1 - skew
	// area is the integral of x^-skew from 1, and position its inverse.
	area := func(x float64) float64 {
		if q == 0 {
			return math.Log(x)
		}
		return math.Expm1(q*math.Log(x)) / q
	}
	position := func(y float64) float64 {
		if q == 0 {
			return math.Exp(y)
		}
		return math.Exp(math.Log1p(max(q*y, -1)) / q)
	}
	first, last := area(1.5)-1, area(max(n, 1)+0.5)
	for {
		y := first + random.Float64()*(last-first)
		k := min(max(math.Round(position(y)), 1), max(n, 1))
		if k == 1 || y >= area(k+0.5)-math.Pow(k, -skew) {
			return int(k)
		}
	}
}

// permute maps 0..n-1 onto itself in a scrambled order: a Feistel network over
// the next even number of bits, repeated until the result is in range.
func permute(i, n, seed uint64) uint64 {
	half := (bits.Len64(n-1) + 1) / 2
	mask := uint64(1)<<half - 1
	for {
		left, right := i>>half, i&mask
		for round := range uint64(4) {
			left, right = right, left^Mix(seed+round, right)&mask
		}
		if i = left<<half | right; i < n {
			return i
		}
	}
}

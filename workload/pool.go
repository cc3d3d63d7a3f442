package workload

import (
	"slices"
	"sort"
	"time"

	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/scenarios/expression"
)

// pool is connections that take their requests from one schedule. Each service
// level has its own, or the backlog of one would fill the connections of all.
// Every pool walks the whole schedule and passes over the requests of the others,
// so the traffic is the same however it is divided.
type pool struct {
	// level is nil without service levels.
	level    *scenarios.Level
	sessions []*session
	// serves follows the plan's transactions, and shares is the running sum of their weights.
	serves []bool
	shares []float64

	arrivals *Arrivals // nil in a closed loop
	taken    uint64
	// reached is a time before which none of its requests remains.
	reached time.Duration
}

func newPools(plan *scenarios.Plan, seed uint64) []*pool {
	var shares []float64
	sum := 0.0
	for _, transaction := range plan.Transactions {
		sum += transaction.Weight
		shares = append(shares, sum)
	}
	var pools []*pool
	var levels []*scenarios.Level
	for i, transaction := range plan.Transactions {
		if transaction.Weight == 0 {
			continue
		}
		var level *scenarios.Level
		if plan.Admission != nil {
			level = plan.Admission.Transactions[i]
		}
		if !slices.Contains(levels, level) {
			p := &pool{level: level, serves: make([]bool, len(shares)), shares: shares, reached: never}
			if spec := plan.Spec.Traffic; !spec.Rate.Closed {
				_, trigger := Timeline(plan.Spec)
				p.arrivals, p.reached = NewArrivals(spec, trigger, seed), 0
			}
			pools, levels = append(pools, p), append(levels, level)
		}
		pools[slices.Index(levels, level)].serves[i] = true
	}
	return pools
}

// next is the pool's next request, or one due at the end or later. In a closed
// loop it is due at once.
func (p *pool) next(scope *expression.Scope, end time.Duration) (r request) {
	for {
		p.taken++
		r.number = p.taken
		scope.Seek(r.number)
		point := scope.Random(mixStream).Float64() * p.shares[len(p.shares)-1]
		r.transaction = sort.Search(len(p.shares)-1, func(i int) bool { return p.shares[i] > point })
		if p.arrivals != nil {
			r.due = p.arrivals.Next()
			p.reached = r.due
		}
		if p.serves[r.transaction] || r.due >= end {
			return r
		}
	}
}

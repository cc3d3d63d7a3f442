package predict

import "time"

// bufferPool says which pages are in memory. It is a direct-mapped cache, which
// keeps hot pages about as well as random replacement does, and it starts with
// the first pages, as a warmed server does. So that its own memory is bounded,
// what a large pool has beyond maxSlots holds the same pages throughout.
type bufferPool struct {
	fixed int64
	// laps says, for each slot, which of the pages that map to it is there.
	laps []uint32
}

const maxSlots = 1 << 20

func newBufferPool(pages int64) *bufferPool {
	slots := max(min(pages, maxSlots), 1)
	return &bufferPool{fixed: max(pages-slots, 0), laps: make([]uint32, slots)}
}

// holds reports whether a page is in memory, and brings it in if it is not.
func (p *bufferPool) holds(page int64) bool {
	if page -= p.fixed; page < 0 {
		return true
	}
	slot, lap := &p.laps[page%int64(len(p.laps))], uint32(page/int64(len(p.laps)))
	held := *slot == lap
	*slot = lap
	return held
}

// limiter is a limit on disk operations a second. The zero value has none.
type limiter struct {
	gap time.Duration
	// free is when the operations admitted so far will have been paid for.
	free time.Duration
	used time.Duration
}

// burst is the unused time that the kernel's throttle lets a process catch up on.
const burst = 100 * time.Millisecond

// admit returns how long some operations must wait.
func (l *limiter) admit(now time.Duration, operations float64) time.Duration {
	cost := time.Duration(operations * float64(l.gap))
	l.used += cost
	l.free = max(l.free, now-burst) + cost
	return max(l.free-now, 0)
}

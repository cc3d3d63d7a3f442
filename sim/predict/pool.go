package predict

import (
	"math/bits"
	"time"
)

// bufferPool says which pages are in memory, and which of those have changed. It
// evicts the least recently used of a few, and starts full, as a warmed server
// does. So that its own memory is bounded, what a large pool has beyond maxSets
// holds the same pages throughout.
type bufferPool struct {
	pages, fixed uint64
	// sets holds, the latest first, twice the lap of each page, plus one if it has changed.
	sets [][ways]uint32
}

const ways, maxSets = 8, 1 << 17

// newBufferPool has room for some out of a number of pages.
func newBufferPool(room, pages int64) *bufferPool {
	p := &bufferPool{pages: uint64(pages), sets: make([][ways]uint32, max(min(room/ways, maxSets), 1))}
	p.fixed = uint64(max(room-int64(len(p.sets))*ways, 0))
	for i := range p.sets {
		for way := range ways {
			p.sets[i][way] = uint32(2 * way)
		}
	}
	return p
}

// use brings a page in, if it is missing, in place of one that may have to be written back.
func (p *bufferPool) use(page int64, changes bool) (missing, writeBack bool) {
	// A prime multiple shuffles the pages, so that no index is favoured.
	high, low := bits.Mul64(uint64(page), 1<<61-1)
	shuffled := bits.Rem64(high, low, p.pages)
	if shuffled < p.fixed {
		return false, false
	}
	shuffled -= p.fixed
	set, entry := &p.sets[shuffled%uint64(len(p.sets))], uint32(2*(shuffled/uint64(len(p.sets))))
	at := 0
	for at < ways-1 && set[at]&^1 != entry {
		at++
	}
	if missing = set[at]&^1 != entry; missing {
		writeBack = set[at]&1 == 1
	} else {
		entry = set[at]
	}
	if changes {
		entry |= 1
	}
	copy(set[1:at+1], set[:at])
	set[0] = entry
	return missing, writeBack
}

// limiter is a limit on disk operations a second. The zero value has none.
type limiter struct {
	gap time.Duration
	// free is when the operations admitted so far will have been paid for.
	free time.Duration
	used time.Duration
}

func newLimiter(perSecond float64) limiter {
	if perSecond == 0 {
		return limiter{}
	}
	return limiter{gap: duration(1 / perSecond)}
}

// slice is the time for which the kernel's throttle gives out operations at
// once. Whoever finds them used up waits for the next slice.
const slice = 100 * time.Millisecond

// admit returns how long some operations must wait.
func (l *limiter) admit(now time.Duration, operations float64) time.Duration {
	if l.gap == 0 {
		return 0
	}
	cost := duration(operations * l.gap.Seconds())
	l.used += cost
	l.free = max(l.free, now.Truncate(slice)) + cost
	return max((l.free-1).Truncate(slice)-now, 0)
}

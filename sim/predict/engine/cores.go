package engine

import (
	"math"
	"time"
)

// Cores is processor sharing: all who use it advance at the same speed, which
// is that of one core until there are more of them than cores.
type Cores struct {
	engine *Engine
	count  float64
	// users is ordered by the value of served at which each will be done.
	users queue
	// served is the work that a user present from the start would have had by the time at.
	served float64
	at     time.Duration
	// ends is the sum of the users' keys.
	ends           float64
	used, idleness float64
	timer          entry
}

// recent is the time over which Idleness forgets.
const recent = 20 * time.Millisecond

// NewCores returns idle cores.
func NewCores(e *Engine, count int) *Cores {
	c := &Cores{engine: e, count: float64(count), idleness: 1}
	c.timer.fire = c.finish
	return c
}

// Use blocks until the caller has had that much CPU time.
func (c *Cores) Use(work time.Duration) {
	if work <= 0 {
		return
	}
	c.advance()
	if len(c.users.slots) == 0 && c.engine.skipTo(c.at+work) {
		c.account(1)
		return
	}
	end := c.served + float64(work)
	c.ends += end
	c.users.set(&c.engine.current.work, end)
	c.schedule()
	c.engine.park()
}

func (c *Cores) finish() *Process {
	c.advance()
	done := c.users.pop()
	if c.ends -= done.key; len(c.users.slots) > 0 {
		c.schedule()
	} else {
		c.ends, c.served = 0, 0
	}
	return done.entry.process
}

func (c *Cores) schedule() {
	left := max(c.users.slots[0].key-c.served, 0) * max(c.Crowd(), 1)
	c.engine.timers.set(&c.timer, float64(c.at)+math.Ceil(left))
}

func (c *Cores) advance() {
	if c.engine.now > c.at {
		if len(c.users.slots) > 0 {
			c.served += float64(c.engine.now-c.at) / max(c.Crowd(), 1)
		}
		c.account(min(float64(len(c.users.slots)), c.count))
	}
}

// account books the time since the last call, in which so many cores were busy.
func (c *Cores) account(busy float64) {
	passed := float64(c.engine.now - c.at)
	c.at = c.engine.now
	c.used += busy * passed
	c.idleness += (1 - busy/c.count - c.idleness) * passed / (passed + float64(recent))
}

// Crowd is the number of users a core.
func (c *Cores) Crowd() float64 { return float64(len(c.users.slots)) / c.count }

// Backlog is how long the present users could keep every core busy.
func (c *Cores) Backlog() time.Duration {
	c.advance()
	return time.Duration((c.ends - c.served*float64(len(c.users.slots))) / c.count)
}

// Used is the CPU time given out so far.
func (c *Cores) Used() time.Duration {
	c.advance()
	return time.Duration(c.used)
}

// Idleness is the share of the cores that has lately been unused.
func (c *Cores) Idleness() float64 {
	c.advance()
	return c.idleness
}

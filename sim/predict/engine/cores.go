package engine

import (
	"math"
	"slices"
	"time"
)

// Cores is processor sharing: all who use it advance at the speed of one core
// until there are more of them than cores, and then in proportion to their weights.
type Cores struct {
	engine *Engine
	count  float64
	// classes is ordered from the heaviest, and next is the one whose user finishes first.
	classes []*class
	next    *class
	// users is their number and crowd the sum of their weights.
	users int
	crowd float64
	// at is the time up to which service has been booked.
	at             time.Duration
	used, idleness float64
	timer          entry
}

// class is the users of one weight.
type class struct {
	weight, speed float64
	// users is ordered by the value of served at which each will be done.
	users queue
	// served is the work that a user present from the start would have had, and ends the sum of the users' keys.
	served, ends float64
}

// recent is the time over which Idleness forgets.
const recent = 20 * time.Millisecond

// NewCores returns idle cores. A part of one may be gone to work that is not simulated.
func NewCores(e *Engine, count float64) *Cores {
	c := &Cores{engine: e, count: count, idleness: 1}
	c.timer.fire = c.finish
	return c
}

// Use blocks until the caller has had that much CPU time, at the usual weight of 1.
func (c *Cores) Use(work time.Duration) { c.UseAt(1, work) }

// UseAt is Use for a thread of another priority.
func (c *Cores) UseAt(weight float64, work time.Duration) {
	if work <= 0 {
		return
	}
	c.advance()
	if speed := min(c.count, 1); c.users == 0 && c.engine.skipTo(c.at+time.Duration(float64(work)/speed)) {
		c.account(speed)
		return
	}
	own := c.classOf(weight)
	end := own.served + float64(work)
	own.ends += end
	own.users.set(&c.engine.current.work, end)
	c.users++
	c.schedule()
	c.engine.park()
}

func (c *Cores) classOf(weight float64) *class {
	at := 0
	for at < len(c.classes) && c.classes[at].weight > weight {
		at++
	}
	if at == len(c.classes) || c.classes[at].weight != weight {
		c.classes = slices.Insert(c.classes, at, &class{weight: weight})
	}
	return c.classes[at]
}

func (c *Cores) finish() *Process {
	c.advance()
	own := c.next
	done := own.users.pop()
	if own.ends -= done.key; len(own.users.slots) == 0 {
		own.ends, own.served = 0, 0
	}
	if c.users--; c.users > 0 {
		c.schedule()
	}
	return done.entry.process
}

// schedule shares out the cores. What a heavy user cannot take, being one thread, goes to the lighter.
func (c *Cores) schedule() {
	c.crowd = 0
	for _, k := range c.classes {
		c.crowd += k.weight * float64(len(k.users.slots))
	}
	free, claims, soonest := c.count, c.crowd, math.Inf(1)
	for _, k := range c.classes {
		if n := float64(len(k.users.slots)); n > 0 {
			if k.speed = 1; free*k.weight < claims {
				k.speed = free * k.weight / claims
			}
			free, claims = free-n*k.speed, claims-n*k.weight
			if left := (k.users.slots[0].key - k.served) / k.speed; left < soonest {
				soonest, c.next = left, k
			}
		}
	}
	c.engine.timers.set(&c.timer, float64(c.at)+math.Ceil(max(soonest, 0)))
}

// advance serves the users for the time since the last call.
func (c *Cores) advance() {
	if c.engine.now == c.at {
		return
	}
	busy := 0.0
	for _, k := range c.classes {
		if n := len(k.users.slots); n > 0 {
			k.served += float64(c.engine.now-c.at) * k.speed
			busy += k.speed * float64(n)
		}
	}
	c.account(busy)
}

// account books the time since the last call, in which so many cores were busy.
func (c *Cores) account(busy float64) {
	passed := float64(c.engine.now - c.at)
	c.at = c.engine.now
	c.used += busy * passed
	c.idleness += (1 - busy/c.count - c.idleness) * passed / (passed + float64(recent))
}

// Idleness is the share of the cores that has lately been unused.
func (c *Cores) Idleness() float64 {
	c.advance()
	return c.idleness
}

// Full reports whether no core is free.
func (c *Cores) Full() bool { return float64(c.users) >= c.count }

// Crowd is the weight of the users of each core, while Full.
func (c *Cores) Crowd() float64 { return c.crowd / c.count }

// Backlog is how long the present users could keep every core busy.
func (c *Cores) Backlog() time.Duration {
	c.advance()
	work := 0.0
	for _, k := range c.classes {
		work += k.ends - k.served*float64(len(k.users.slots))
	}
	return time.Duration(work / c.count)
}

// Used is the CPU time given out so far.
func (c *Cores) Used() time.Duration {
	c.advance()
	return time.Duration(c.used)
}

package engine

// Group is a stage of group commit. One flush runs at a time, and serves all
// who arrived while the one before it ran.
type Group struct {
	engine   *Engine
	flushing bool
	// waiting is the next group, its leader first, and largest the greatest size in it.
	waiting []*Process
	largest float64
}

// NewGroup returns an idle stage.
func NewGroup(e *Engine) *Group { return &Group{engine: e} }

// Join returns when a flush that began after the call has ended. The group's
// leader runs flush, with the largest size among the members.
func (g *Group) Join(size float64, flush func(largest float64)) {
	e := g.engine
	g.waiting, g.largest = append(g.waiting, e.current), max(g.largest, size)
	if len(g.waiting) > 1 {
		e.park()
		return
	}
	if g.flushing {
		e.park()
	}
	followers, largest := g.waiting[1:], g.largest
	if g.flushing, g.largest = true, 0; len(followers) > 0 {
		g.waiting = nil
	} else {
		g.waiting = g.waiting[:0]
	}
	flush(largest)
	for _, p := range followers {
		e.Wake(p)
	}
	if g.flushing = len(g.waiting) > 0; g.flushing {
		e.Wake(g.waiting[0])
	}
}

package engine

// Group is a stage of group commit. One flush runs at a time, and serves all
// who arrived while the one before it ran.
type Group struct {
	engine   *Engine
	flushing bool
	// waiting is the next group, its leader first, and load what it brings.
	waiting []*Process
	load    Load
}

// Load is what members bring to a flush. Their work adds up, and their waits overlap.
type Load struct{ Work, Wait float64 }

// NewGroup returns an idle stage.
func NewGroup(e *Engine) *Group { return &Group{engine: e} }

// Join returns when a flush that began after the call has ended. The group's
// leader runs flush, with the load of all the members.
func (g *Group) Join(own Load, flush func(all Load)) {
	e := g.engine
	g.waiting, g.load = append(g.waiting, e.current), Load{g.load.Work + own.Work, max(g.load.Wait, own.Wait)}
	if len(g.waiting) > 1 {
		e.park()
		return
	}
	if g.flushing {
		e.park()
	}
	followers, load := g.waiting[1:], g.load
	if g.flushing, g.load = true, (Load{}); len(followers) > 0 {
		g.waiting = nil
	} else {
		g.waiting = g.waiting[:0]
	}
	flush(load)
	for _, p := range followers {
		e.Wake(p)
	}
	if g.flushing = len(g.waiting) > 0; g.flushing {
		e.Wake(g.waiting[0])
	}
}

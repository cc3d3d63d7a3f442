package draft

import (
	"cmp"
	"slices"
)

// axis is something that each row picks by number: a parent, or a column's value.
// Unique keys are met by making the row's number a numeral whose digits are axes.
type axis struct {
	column *column
	link   *link
	// salt keeps its random picks apart from those of other axes.
	salt int
	// digit is false where picks are random. lower lists the less significant
	// digits, and last marks the most significant.
	digit, last bool
	lower       []*axis
}

func (a *axis) serial() bool { return a.digit && a.last && len(a.lower) == 0 }

// choices is how many picks a column's axis has.
func (a *axis) choices() int64 {
	c := a.column
	if c.domain.values != nil {
		return int64(len(c.domain.values))
	}
	low, high := c.window(c.domain)
	if a.last || !a.digit {
		high = c.room(c.domain)
	}
	return max(1, high-low+1)
}

// planLinks gives each column at most one foreign key to follow.
func (d *drafter) planLinks() {
	for _, r := range d.relations {
		slices.SortStableFunc(r.links, func(a, b *link) int { return len(b.columns) - len(a.columns) })
		for _, l := range r.links {
			l.axis = &axis{link: l, salt: d.salt()}
			d.planLink(l)
			for i, c := range l.columns {
				l.onto[i].keyed = true
				if c.kind == text {
					l.onto[i].shorten(c.domain.longest)
				}
			}
		}
	}
	for _, r := range d.relations {
		for _, c := range r.columns {
			if l := c.link; l != nil && c.parent().leadsTo(c) {
				// Each side of the circle numbers its own rows alike.
				if c.link = nil; len(l.columns) > 1 {
					c.pin()
				}
				r.limits = append(r.limits, []*axis{l.axis})
			}
		}
	}
}

func (d *drafter) planLink(l *link) {
	for i, c := range l.columns {
		switch {
		case c.link == nil:
			c.link = l
		case len(c.link.columns) == 1:
			c.link.rival = l.parent
		case len(l.columns) > 1 || !c.parent().refersTo(l.onto[i]):
			c.pin()
		}
	}
}

// parent is the column whose values c takes.
func (c *column) parent() *column { return c.link.onto[slices.Index(c.link.columns, c)] }

// leadsTo reports whether c takes its values from the other column, at any remove.
func (c *column) leadsTo(other *column) bool {
	seen := map[*column]bool{}
	for ; c != other && c.link != nil && !seen[c]; c = c.parent() {
		seen[c] = true
	}
	return c == other
}

// refersTo reports whether c has a foreign key of its own to the other column.
func (c *column) refersTo(other *column) bool {
	return slices.ContainsFunc(c.table.links, func(l *link) bool {
		i := slices.Index(l.columns, c)
		return i >= 0 && l.onto[i] == other
	})
}

// pin gives a column one value, here and in the parents that share it. That is
// how a row can have two parents that must agree in it, such as on a tenant.
func (c *column) pin() {
	if c.pinned {
		return
	}
	c.pinned = true
	c.table.note("Guess: %s has one value, so that the foreign keys that share it agree.", c.name)
	for _, l := range c.table.links {
		if i := slices.Index(l.columns, c); i >= 0 && len(l.columns) > 1 {
			l.onto[i].pin()
		}
	}
}

// planUniques chooses the digits that keep a table's keys unique.
func (r *relation) planUniques() {
	keys := slices.Clone(r.uniques)
	for _, l := range r.referrers {
		keys = append(keys, l.onto)
	}
	for _, c := range r.columns {
		if c.counter {
			keys = append(keys, []*column{c})
		}
	}
	slices.SortStableFunc(keys, func(a, b []*column) int { return len(a) - len(b) })
	var numerals [][]*axis
	for _, key := range keys {
		axes := axesOf(chosen(key, 0))
		if slices.ContainsFunc(numerals, func(digits []*axis) bool {
			return !slices.ContainsFunc(digits, func(a *axis) bool { return !slices.Contains(axes, a) })
		}) {
			continue
		}
		digits := slices.DeleteFunc(slices.Clone(axes), func(a *axis) bool { return a.digit })
		if len(digits) == 0 && len(axes) > 0 {
			// Alone it tells all rows apart, which also serves the keys that had it.
			digits = axes[len(axes)-1:]
			numerals = slices.DeleteFunc(numerals, func(earlier []*axis) bool { return slices.Contains(earlier, digits[0]) })
		}
		for i, a := range digits {
			a.digit, a.last, a.lower = true, i == len(digits)-1, digits[:i]
		}
		if r.limits = append(r.limits, digits); len(digits) > 0 {
			numerals = append(numerals, digits)
		}
	}
}

// axesOf returns the axes whose picks show in a key: parents first, and the
// column with the most room last.
func axesOf(key []*column) []*axis {
	var whole, partial []*axis
	for _, c := range key {
		switch l := c.link; {
		case c.pinned:
		case l == nil:
			whole = append(whole, c.axis)
		case slices.ContainsFunc(l.columns, func(c *column) bool { return !c.pinned && !slices.Contains(key, c) }):
			partial = []*axis{l.axis}
		case !slices.Contains(whole, l.axis):
			whole = append(whole, l.axis)
		}
	}
	if len(whole) == 0 {
		return partial
	}
	room := func(a *axis) int64 {
		if a.link != nil {
			return 0
		}
		return a.choices()
	}
	slices.SortStableFunc(whole, func(a, b *axis) int { return cmp.Compare(room(a), room(b)) })
	return whole
}

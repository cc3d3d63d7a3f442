package predict

import (
	"regexp"

	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/scenarios/expression"
)

// Transactions take InnoDB's rollback segments in turn, and each changes the
// segment's header and one page of undo log.
const (
	rollbackSegments = 256
	undoPages        = 2 * rollbackSegments
)

// layout numbers the pages of one server: the undo logs, and then each index.
type layout struct {
	// trees follows the variant's, and ends with one that stands for all the data.
	trees   []*tree
	pages   int64
	keySpan float64
}

// tree is an index at the question's size.
type tree struct {
	Tree
	first int64
	// strata is the most pages that a read needs for one key. Each lies in a part of its own.
	// What a write needs beyond those are their neighbours, as when a page splits.
	strata int
}

// reach is the pages that a statement needs for a key in one tree, of which the first few get dirty.
type reach struct {
	*tree
	from, count, dirty int
	// purged means that the purge must come back to them.
	purged bool
}

func newLayout(q *question) *layout {
	l := &layout{pages: undoPages, keySpan: max(float64(q.KeySpan)*q.growth, 1)}
	pages := func(n float64) int64 { return int64(min(max(n, 1), 1<<45)) }
	for _, known := range q.Trees {
		t := &tree{Tree: known, first: l.pages, strata: 1}
		t.Pages = pages(float64(t.Pages) * q.growthOf(t.Table) * q.shareOf(t.Table))
		l.trees, l.pages = append(l.trees, t), l.pages+t.Pages
	}
	all := &tree{Tree: Tree{Pages: pages(q.dataBytes() / PageBytes)}, first: undoPages, strata: 1}
	l.trees, l.pages = append(l.trees, all), max(l.pages, undoPages+all.Pages)
	return l
}

// reaches places a statement's pages after those of the earlier ones in its transaction.
func (l *layout) reaches(s *statement, sql *scenarios.Statement, earlier []*reach) (own []*reach) {
	known := s.Reaches
	if len(known) == 0 && s.Pages > 0 {
		known = []Reach{{len(l.trees) - 1, s.Pages}}
	}
	for _, k := range known {
		r := &reach{tree: l.trees[k.Tree], count: k.Pages}
		for _, other := range earlier {
			if other.tree == r.tree {
				r.from += other.count
			}
		}
		if !s.writes || !r.secondary() {
			r.strata = max(r.strata, r.from+r.count)
		}
		if s.writes {
			r.dirty, r.purged = r.count, sql.Verb == "DELETE" || r.secondary() && sql.Verb != "INSERT"
		}
		own = append(own, r)
	}
	// A write needs no new page for a row that its transaction has read.
	for _, r := range earlier {
		if s.writes && !r.secondary() && regexp.MustCompile(`(?i)\b`+regexp.QuoteMeta(r.Table)+`\b`).MatchString(sql.Text) {
			r.dirty = max(r.dirty, 1)
		}
	}
	return own
}

func (t *tree) secondary() bool { return t.Name != "" && t.Name != "PRIMARY" }

// page is the i'th of a reach for a key.
func (l *layout) page(r *reach, i int, key int64) int64 {
	n := r.from + i
	within := float64(uint64(key)%uint64(l.keySpan)) / l.keySpan
	if r.Scattered {
		within = float64(expression.Mix(uint64(key), uint64(r.first))>>11) / (1 << 53)
	}
	page := int64((float64(n%r.strata)+within)/float64(r.strata)*float64(r.Pages)) + int64(n/r.strata)
	return r.first + page%r.Pages
}

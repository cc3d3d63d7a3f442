package routing

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"

	"github.com/contend-lab/contend/scenarios/internal/syntax"
)

// site is one place where a statement meets partitioned rows. To say that a site
// is confined to some keys means that its rows with other keys change nothing.
type site struct {
	// table is nil for a derived table, which only passes a confinement on.
	table *table
	// sent marks the batch's rows, which come with the statement to every shard.
	sent bool
	// keys, if any, confine it.
	keys []Key
	// followers are confined wherever this one is, because their keys equal its own.
	followers []*site
}

// confine adds the site, and all that follow it, to the set.
func (s *site) confine(set map[*site]bool) map[*site]bool {
	if !set[s] {
		set[s] = true
		for _, follower := range s.followers {
			follower.confine(set)
		}
	}
	return set
}

// loose returns a table of the sites that the set leaves unconfined, or nil.
func loose(sites []*site, set map[*site]bool) *table {
	for _, s := range sites {
		if s.table != nil && !set[s] {
			return s.table
		}
	}
	return nil
}

// field is a column of a table or of a query's result.
type field struct {
	name string
	// column is nil unless its values come straight from a stored table.
	column *column
	// key is the site whose partition key it holds, or nil.
	key *site
}

// divides reports whether each of the field's values arises on one shard only.
func (f field) divides() bool { return f.key != nil && !f.key.sent }

// source is one item of a FROM clause.
type source struct {
	alias  string
	fields []field
	// table is nil for a derived table, and site if it has no partitioned rows.
	table *table
	site  *site
	// optional means that an outer join may put NULLs in its place.
	optional bool
}

// block is one SELECT, or the tables and conditions of an UPDATE or DELETE.
type block struct {
	*analysis
	outer   *block
	sources []*source
	// first is where its sites, and those of its subqueries, begin in the analysis.
	first int
}

func (a *analysis) newBlock(outer *block, statement ast.Node, from *ast.TableRefsClause, where ast.ExprNode) *block {
	b := &block{analysis: a, outer: outer, first: len(a.sites)}
	if from != nil {
		b.join(from.TableRefs)
	}
	b.filter(where, b.sources)
	for _, subquery := range syntax.Own[*ast.SubqueryExpr](statement) {
		if !a.seen[subquery] {
			a.query(b, subquery.Query)
		}
	}
	return b
}

// join takes in a part of the FROM clause, and returns its sources.
func (b *block) join(node ast.ResultSetNode) []*source {
	switch n := node.(type) {
	case *ast.TableSource:
		s := b.source(n)
		b.sources = append(b.sources, s)
		return []*source{s}
	case *ast.Join:
		left, right := b.join(n.Left), b.join(n.Right)
		// The condition of an outer join removes no row of the other side.
		filtered := slices.Concat(left, right)
		switch n.Tp {
		case ast.LeftJoin:
			filtered = right
		case ast.RightJoin:
			filtered = left
		}
		for _, name := range n.Using {
			b.equate(lookUp(left, name), lookUp(right, name), filtered)
		}
		if n.On != nil {
			b.filter(n.On.Expr, filtered)
		}
		for _, s := range filtered {
			s.optional = s.optional || n.Tp == ast.LeftJoin || n.Tp == ast.RightJoin
		}
		return slices.Concat(left, right)
	}
	return nil
}

func (b *block) source(n *ast.TableSource) *source {
	b.seen[n] = true
	name, stored := n.Source.(*ast.TableName)
	switch {
	case !stored && n.Lateral:
		return b.derive(n.AsName.O, b.query(b, n.Source), n.ColumnNames)
	case !stored:
		return b.derive(n.AsName.O, b.query(b.outer, n.Source), n.ColumnNames)
	case name.Name.O == rowsTable && b.batch != nil:
		return b.batchRows(n.AsName.O)
	}
	s := &source{alias: cmp.Or(n.AsName.O, name.Name.O), table: b.schema.table(name.Name.O)}
	if s.table == nil || name.Schema.O != "" {
		b.refuse("%s is not one of the scenario's tables, so the router cannot tell where its rows lie", name.Name.O)
		s.table = &table{name: name.Name.O}
	}
	if !s.table.replicated() {
		s.site = b.newSite(s.table)
	}
	if s.table.byBatch && b.batch != nil && b.batch.Local {
		s.site.keys = []Key{{Batch: true}}
	}
	for _, c := range s.table.columns {
		f := field{name: c.name, column: c}
		if c == s.table.key {
			f.key = s.site
		}
		s.fields = append(s.fields, f)
	}
	b.replicated = b.replicated || s.site == nil
	return s
}

// batchRows is the source that :rows stands for.
func (b *block) batchRows(alias string) *source {
	s := &source{alias: alias}
	for _, f := range b.batch.find {
		s.fields = append(s.fields, field{name: f.name})
	}
	if b.batch.Local {
		s.fields[0].key = b.newSite(nil)
		*s.fields[0].key = site{sent: true, keys: []Key{{Batch: true}}}
	}
	return s
}

// derive makes a query's result a source.
func (b *block) derive(alias string, q query, names []ast.CIStr) *source {
	s := &source{alias: alias}
	if q.anchor != nil {
		s.site = b.newSite(nil)
		if q.divisible() {
			s.site.followers = []*site{q.anchor}
		}
	}
	for i, f := range q.fields {
		if i < len(names) {
			f.name = names[i].O
		}
		if len(names) > 0 && b.starred {
			f.key = nil
		}
		outer := field{name: f.name}
		if f.divides() && s.site != nil {
			outer.key, f.key.followers = s.site, append(f.key.followers, s.site)
		}
		s.fields = append(s.fields, outer)
	}
	return s
}

// reference is a column as a statement names it. Its source is nil if it is not one.
type reference struct {
	field
	*source
}

// lookUp prefers a source that is not optional, as a column of USING does.
func lookUp(sources []*source, name *ast.ColumnName) (found reference) {
	for _, s := range sources {
		if name.Table.O != "" && name.Table.O != s.alias {
			continue
		}
		i := slices.IndexFunc(s.fields, func(f field) bool { return strings.EqualFold(f.name, name.Name.O) })
		if i >= 0 && (found.source == nil || found.optional && !s.optional) {
			found = reference{s.fields[i], s}
		}
	}
	return found
}

// resolve finds a column here or in an enclosing block.
func (b *block) resolve(e ast.ExprNode) reference {
	name, ok := syntax.Bare(e).(*ast.ColumnNameExpr)
	for ; ok && b != nil; b = b.outer {
		if found := lookUp(b.sources, name.Name); found.source != nil {
			return found
		}
	}
	return reference{}
}

// filter notes what a condition, which removes rows of those sources, says of their keys.
func (b *block) filter(condition ast.ExprNode, filtered []*source) {
	for _, part := range syntax.Conjuncts(condition) {
		switch e := syntax.Bare(part).(type) {
		case *ast.BinaryOperationExpr:
			if e.Op == opcode.EQ {
				left, right := b.resolve(e.L), b.resolve(e.R)
				b.equate(left, right, filtered)
				b.bind(left, []ast.ExprNode{e.R}, false, filtered)
				b.bind(right, []ast.ExprNode{e.L}, false, filtered)
			}
		case *ast.PatternInExpr:
			subquery, nested := e.Sel.(*ast.SubqueryExpr)
			if !e.Not && !nested {
				b.bind(b.resolve(e.Expr), e.List, true, filtered)
			} else if !e.Not {
				b.seen[subquery] = true
				if s := b.derive("", b.query(b, subquery.Query), nil); len(s.fields) == 1 {
					b.equate(b.resolve(e.Expr), reference{s.fields[0], s}, append(slices.Clip(filtered), s))
				}
			}
		}
	}
}

func (b *block) equate(x, y reference, filtered []*source) {
	if x.key == nil || y.key == nil {
		return
	}
	if slices.Contains(filtered, x.source) {
		y.key.followers = append(y.key.followers, x.key)
	}
	if slices.Contains(filtered, y.source) {
		x.key.followers = append(x.key.followers, y.key)
	}
}

// bind notes that a column has one of the values.
func (b *block) bind(r reference, values []ast.ExprNode, lists bool, filtered []*source) {
	if !slices.Contains(filtered, r.source) || r.site == nil {
		return
	}
	keys := b.keys(values, lists)
	if r.key == nil && !b.namesBatchRows(r.column, keys) {
		return
	} else if r.key == nil {
		keys = []Key{{Batch: true}}
	}
	if keys != nil && (r.site.keys == nil || !b.together(r.site.keys)) {
		r.site.keys = keys
	}
}

// anchor returns a source from each of whose rows a row of the block comes, and
// which all its partitioned rows follow. Then each shard can do its part alone.
// If there is none it returns the first source that is partitioned, and why not.
func (b *block) anchor() (anchor *site, obstacle string) {
	sites := b.sites[b.first:]
	stray := loose(sites, nil)
	for _, s := range b.sources {
		if s.site == nil || s.optional {
			continue
		}
		other := loose(sites, s.site.confine(map[*site]bool{}))
		if other == nil {
			return s.site, ""
		}
		if anchor == nil {
			anchor, stray = s.site, other
		}
	}
	if stray == nil {
		return nil, ""
	}
	return anchor, "it needs rows of " + stray.name + " that may lie on another shard; join the tables on their partition columns, and group derived tables by them"
}

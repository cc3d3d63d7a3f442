package routing

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/contend-lab/contend/scenarios/internal/syntax"
)

// query is what is known of a SELECT.
type query struct {
	fields []field
	// anchor is nil if no partitioned table is sure to give each row.
	anchor *site
	// obstacle says why the shards' answers cannot be put together, if they cannot.
	obstacle string
	merge    Merge
	// unordered says why its ORDER BY cannot be kept, if it cannot.
	unordered string
}

// divisible reports whether its rows are just those of all the shards.
func (q query) divisible() bool {
	return q.obstacle == "" && q.merge.folds == nil && q.merge.limit == nil
}

func (a *analysis) query(outer *block, node ast.Node) query {
	switch n := node.(type) {
	case *ast.SelectStmt:
		return a.selection(outer, n)
	case *ast.SetOprStmt:
		return a.query(outer, n.SelectList)
	case *ast.SetOprSelectList:
		q := query{obstacle: "the router does not merge a UNION; give each SELECT a step of its own"}
		for i, part := range n.Selects {
			for _, f := range a.query(outer, part).fields {
				if i == 0 {
					q.fields = append(q.fields, field{name: f.name})
				}
			}
		}
		return q
	case *ast.SubqueryExpr:
		return a.query(outer, n.Query)
	}
	a.refuse("the router does not know this kind of query; write a SELECT")
	return query{}
}

func (a *analysis) selection(outer *block, s *ast.SelectStmt) query {
	if s.Kind != ast.SelectStmtKindSelect || s.SelectIntoOpt != nil {
		a.refuse("the router does not know TABLE, VALUES or INTO; write a plain SELECT")
		return query{}
	}
	locks := s.LockInfo != nil && s.LockInfo.LockType != ast.SelectLockNone
	a.locks = a.locks || locks
	b := a.newBlock(outer, s, s.From, s.Where)
	q := query{fields: b.fields(s.Fields.Fields)}
	q.anchor, q.obstacle = b.anchor()

	aggregates := syntax.Own[*ast.AggregateFuncExpr](s)
	for _, aggregate := range aggregates {
		names := syntax.All[*ast.ColumnName](aggregate)
		own := slices.ContainsFunc(names, func(name *ast.ColumnName) bool { return lookUp(b.sources, name).source != nil })
		if outer != nil && len(names) > 0 && !own {
			a.refuse("%s in a subquery sums up the outer query's rows; move it to that query", strings.ToUpper(aggregate.F))
		}
	}
	obstacle := ""
	switch {
	case len(syntax.Own[*ast.WindowFuncExpr](s)) > 0:
		obstacle = "a window function would see only one shard's rows"
	case s.GroupBy != nil && (s.GroupBy.Rollup || !slices.ContainsFunc(s.GroupBy.Items, func(item *ast.ByItem) bool { return b.groupsByKey(item.Expr, q.fields) })):
		obstacle = "a group may have rows on several shards; group by the partition column too, without ROLLUP"
	case s.GroupBy == nil && len(aggregates) > 0:
		if q.merge.folds = b.folds(s); q.merge.folds == nil {
			obstacle = "the router adds up only a plain list of COUNT, SUM, and MIN or MAX of a number or date column"
		}
	case s.Distinct && !slices.ContainsFunc(q.fields, field.divides):
		obstacle = "DISTINCT would remove repeats only within each shard; select the partition column too"
	}
	if s.OrderBy != nil && q.merge.folds == nil {
		if q.merge.order = b.order(s.OrderBy, q.fields); q.merge.order == nil {
			q.unordered = "the router keeps an ORDER BY only of number and date columns that the query selects"
		}
	}
	if s.Limit != nil {
		limit := a.keys([]ast.ExprNode{s.Limit.Count}, false)
		if limit == nil || s.Limit.Offset != nil || locks {
			obstacle = cmp.Or(obstacle, "its LIMIT would skip or lock that many rows on each shard")
		} else {
			q.merge.limit, obstacle = &limit[0], cmp.Or(obstacle, q.unordered)
		}
	}
	q.obstacle = cmp.Or(q.obstacle, obstacle)
	return q
}

// fields lists a SELECT's columns.
func (b *block) fields(list []*ast.SelectField) []field {
	var fields []field
	for _, item := range list {
		if item.WildCard == nil {
			f := b.output(b.resolve(item.Expr))
			if name, ok := syntax.Bare(item.Expr).(*ast.ColumnNameExpr); ok {
				f.name = name.Name.Name.O
			}
			f.name = cmp.Or(item.AsName.O, f.name)
			fields = append(fields, f)
			continue
		}
		for _, s := range b.sources {
			for _, f := range s.fields {
				if item.WildCard.Table.O == "" || item.WildCard.Table.O == s.alias {
					fields = append(fields, b.output(reference{f, s}))
				}
			}
		}
		// USING moves and drops columns, and setup may have added some.
		b.starred = b.starred || len(list) > 1 || len(b.sources) > 1
	}
	return fields
}

// output is a column in the block's result, where it holds a key only if it
// does so in every row.
func (b *block) output(r reference) field {
	if !slices.Contains(b.sources, r.source) || r.optional {
		r.key = nil
	}
	return r.field
}

// groupsByKey looks among the tables' columns first, as GROUP BY does.
func (b *block) groupsByKey(e ast.ExprNode, fields []field) bool {
	if r := b.resolve(e); r.source != nil {
		return b.output(r).divides()
	}
	i := position(e, fields)
	return i >= 0 && fields[i].divides() && !b.starred
}

// position is the place in the result that a bare name or a number stands for, or -1.
func position(e ast.ExprNode, fields []field) int {
	switch n := syntax.Bare(e).(type) {
	case *ast.PositionExpr:
		if n.P == nil && n.N >= 1 && n.N <= len(fields) {
			return n.N - 1
		}
	case *ast.ColumnNameExpr:
		if n.Name.Table.O == "" {
			return slices.IndexFunc(fields, func(f field) bool { return strings.EqualFold(f.name, n.Name.Name.O) })
		}
	}
	return -1
}

func sorts(c *column) bool { return c != nil && (c.kind == whole || c.kind == sortable) }

// order returns nil unless the result holds all that it is sorted by.
func (b *block) order(clause *ast.OrderByClause, fields []field) []ordering {
	var order []ordering
	for _, item := range clause.Items {
		i := position(item.Expr, fields)
		if r := b.resolve(item.Expr); i < 0 && r.column != nil && len(b.sources) == 1 {
			i = slices.IndexFunc(fields, func(f field) bool { return f.column == r.column })
		}
		if i < 0 || !sorts(fields[i].column) || b.starred {
			return nil
		}
		order = append(order, ordering{i, item.Desc})
	}
	return order
}

// folds returns nil unless each column is an aggregate of the shards' own.
func (b *block) folds(s *ast.SelectStmt) []fold {
	if s.Having != nil {
		return nil
	}
	var folds []fold
	for _, item := range s.Fields.Fields {
		e, orZero := withoutZero(syntax.Bare(item.Expr))
		aggregate, ok := e.(*ast.AggregateFuncExpr)
		if !ok || aggregate.Distinct {
			return nil
		}
		switch name := strings.ToLower(aggregate.F); {
		case name == ast.AggFuncCount || name == ast.AggFuncSum:
			folds = append(folds, sum)
		case orZero || len(aggregate.Args) != 1 || !sorts(b.resolve(aggregate.Args[0]).column):
			return nil
		case name == ast.AggFuncMin:
			folds = append(folds, least)
		case name == ast.AggFuncMax:
			folds = append(folds, greatest)
		default:
			return nil
		}
	}
	return folds
}

// withoutZero takes x out of COALESCE(x, 0) and IFNULL(x, 0).
func withoutZero(e ast.ExprNode) (ast.ExprNode, bool) {
	if f, ok := e.(*ast.FuncCallExpr); ok && (f.FnName.L == ast.Coalesce || f.FnName.L == ast.Ifnull) && len(f.Args) == 2 {
		if zero, ok := f.Args[1].(ast.ValueExpr); ok && zero.GetValue() == int64(0) {
			return syntax.Bare(f.Args[0]), true
		}
	}
	return e, false
}

package routing

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/contend-lab/contend/scenarios/internal/syntax"
)

// limited is the obstacle of a write with a LIMIT.
const limited = "its LIMIT would change that many rows on each shard"

func (a *analysis) update(s *ast.UpdateStmt) (obstacle string) {
	b := a.newBlock(nil, s, s.TableRefs, s.Where)
	b.assign(s.List, b.sources)
	return b.changes(s.Limit)
}

func (a *analysis) deletion(s *ast.DeleteStmt) (obstacle string) {
	b := a.newBlock(nil, s, s.TableRefs, s.Where)
	for _, from := range b.sources {
		if from.table != nil && (s.Tables == nil || slices.ContainsFunc(s.Tables.Tables, func(name *ast.TableName) bool { return name.Name.O == from.alias })) {
			a.written = append(a.written, from.table)
		}
	}
	return b.changes(s.Limit)
}

func (b *block) changes(limit *ast.Limit) (obstacle string) {
	if _, obstacle = b.anchor(); limit != nil {
		return cmp.Or(obstacle, limited)
	}
	return obstacle
}

func (b *block) assign(list []*ast.Assignment, targets []*source) {
	for _, assignment := range list {
		r := lookUp(targets, assignment.Column)
		if r.source == nil && len(targets) == 1 {
			r.source = targets[0] // setup may have added the column
		}
		switch {
		case r.source == nil || r.table == nil:
			b.refuse("the router cannot tell which table has the column %s; give it in that table's ddl", assignment.Column.Name.O)
		case r.key != nil:
			b.refuse("it sets %s.%s, the partition column, and the row would then lie on the wrong shard; delete the row and insert a new one", r.table.name, r.name)
		default:
			b.written = append(b.written, r.table)
		}
	}
}

func (a *analysis) insertion(s *ast.InsertStmt) (obstacle string) {
	b := &block{analysis: a}
	into := b.join(s.Table.TableRefs)[0]
	a.written = append(a.written, into.table)
	b.assign(s.OnDuplicate, b.sources)
	for _, e := range slices.Concat(s.Lists...) {
		a.newBlock(nil, e, nil, nil)
	}
	for _, assignment := range s.OnDuplicate {
		a.newBlock(nil, assignment, nil, nil)
	}
	var q query
	if s.Select != nil {
		q = a.query(nil, s.Select)
	}
	place := func(c *column) int {
		if len(s.Columns) == 0 {
			return slices.Index(into.table.columns, c)
		}
		return slices.IndexFunc(s.Columns, func(name *ast.ColumnName) bool { return strings.EqualFold(name.Name.O, c.name) })
	}
	if into.site == nil {
		if i := slices.IndexFunc(into.table.columns, func(c *column) bool { return c.counter && place(c) < 0 }); i >= 0 {
			a.refuse("each shard would number the new row of %s differently; give %s a value", into.table.name, into.table.columns[i].name)
		}
		return ""
	}

	if plain, ok := s.Select.(*ast.SelectStmt); s.Select != nil {
		for _, c := range into.table.columns {
			// NULL and 0 ask for a number too, and no other constant can be every row's.
			constant := false
			if i := place(c); ok && i >= 0 && plain.Fields != nil && i < len(plain.Fields.Fields) {
				_, constant = syntax.Bare(plain.Fields.Fields[i].Expr).(ast.ValueExpr)
			}
			if c.counter && (place(c) < 0 || constant) {
				a.numbered = into.table.name + "." + c.name
			}
		}
	}

	const astray = "its new rows may belong on another shard than the other rows that it touches; give each key a step of its own"
	if into.table.byBatch {
		if into.site.keys == nil {
			a.refuse("%s is placed by batch, so only a batch can add rows to it, in a job whose key is the partition column", into.table.name)
		}
		return astray
	}
	i := place(into.table.key)
	if i >= 0 && i < len(q.fields) && q.fields[i].key != nil && !a.starred {
		q.fields[i].key.followers = append(q.fields[i].key.followers, into.site)
		switch {
		case q.anchor == nil || loose(a.sites, q.anchor.confine(map[*site]bool{})) != nil:
			return cmp.Or(q.obstacle, "its new rows may belong on another shard than those that it reads")
		case !q.divisible():
			return cmp.Or(q.obstacle, limited)
		}
		return ""
	}
	rows := s.Lists
	if plain, ok := s.Select.(*ast.SelectStmt); ok && !a.starred && plain.Fields != nil {
		rows = [][]ast.ExprNode{nil}
		for _, f := range plain.Fields.Fields {
			rows[0] = append(rows[0], f.Expr)
		}
	}
	var values []ast.ExprNode
	for _, row := range rows {
		if i >= 0 && i < len(row) {
			values = append(values, syntax.Bare(row[i]))
		}
	}
	if into.site.keys = a.keys(values, false); into.site.keys == nil || len(values) < len(rows) {
		a.refuse("the router cannot tell where the new row belongs; give %s.%s as a :name, a constant, or the partition column of a table that it selects from", into.table.name, into.table.key.name)
	}
	return astray
}

// unrepeatable names a function whose value would differ from shard to shard, or "".
func unrepeatable(statement ast.Node) string {
	names := []string{
		ast.Rand, ast.RandomBytes, ast.UUID, ast.UUIDShort, ast.ConnectionID, ast.LastInsertId, ast.Now, ast.Sysdate, ast.Curtime, ast.CurrentTime,
		ast.CurrentTimestamp, ast.LocalTime, ast.LocalTimestamp, ast.UTCTime, ast.UTCTimestamp,
	}
	for _, f := range syntax.All[*ast.FuncCallExpr](statement) {
		if slices.Contains(names, f.FnName.L) || f.FnName.L == ast.UnixTimestamp && len(f.Args) == 0 {
			return strings.ToUpper(f.FnName.O)
		}
	}
	return ""
}

package draft

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"

	"github.com/contend-lab/contend/scenarios/internal/syntax"
)

// job is a bulk statement, cut into a search and a guarded write of each batch.
type job struct {
	Notes      []string
	Find, Step string
	KeyColumns int
	// Index is DDL for an index that serves Find, or empty.
	Index string
	// Remember keeps the due rows in a table, with which Invariant judges the job.
	Remember, Invariant, InvariantNote string

	scope  scope
	target use
	from   *ast.TableRefsClause
	where  ast.ExprNode
	// set is nil for a DELETE.
	set []*ast.Assignment
}

func (d *drafter) readJob(sql string) (*job, error) {
	// The parser's complaint is about the text as it was given.
	if _, err := syntax.Parse(d.parser, sql); err != nil {
		return nil, fmt.Errorf("cannot read it as one statement: %w", err)
	}
	statement, err := syntax.Parse(d.parser, d.unqualify(lex(sql)).String())
	if err != nil {
		return nil, err
	}
	if len(syntax.All[*syntax.Marker](statement))+len(syntax.All[*ast.VariableExpr](statement)) > 0 {
		return nil, errors.New("it has a ? or a variable; write a value in its place")
	}
	j := &job{}
	var limit *ast.Limit
	var targets []*ast.TableName
	switch n := statement.(type) {
	case *ast.DeleteStmt:
		j.from, j.where, limit = n.TableRefs, n.Where, n.Limit
		if n.Tables != nil {
			targets = n.Tables.Tables
		}
	case *ast.UpdateStmt:
		j.from, j.where, j.set, limit = n.TableRefs, n.Where, n.List, n.Limit
	default:
		return nil, errors.New("want a DELETE or an UPDATE")
	}
	if j.scope, err = d.scopeOf(statement); err != nil {
		return nil, err
	}
	if err := j.findTarget(statement, targets); err != nil {
		return nil, err
	}
	if limit != nil {
		j.Notes = append(j.Notes, "The statement's LIMIT is left out: the job works through every row that matches.")
	}
	if j.where == nil {
		j.where = ast.NewValueExpr(true, "", "")
	}
	if j.set == nil && j.target.blocksDeletes() {
		for _, l := range j.target.referrers {
			l.spares = true
		}
		j.Notes = append(j.Notes, "Guess: the due rows have no children, as a foreign key could refuse to let them go.")
	}
	return j, nil
}

// findTarget finds the one table that the statement changes, and checks its names.
func (j *job) findTarget(statement ast.Node, deleted []*ast.TableName) error {
	derived := len(syntax.All[*ast.TableSource](statement)) > len(j.scope)
	for _, name := range syntax.All[*ast.ColumnName](statement) {
		if c, _ := j.scope.find(name); c == nil && !derived {
			return fmt.Errorf("its tables have no column %s", restore(name))
		}
	}
	var aliases []string
	for _, name := range deleted {
		aliases = append(aliases, name.Name.O)
	}
	for _, a := range j.set {
		_, alias := j.scope.find(a.Column)
		aliases = append(aliases, alias)
	}
	i := slices.IndexFunc(j.scope, func(u use) bool { return len(aliases) == 0 || strings.EqualFold(u.alias, aliases[0]) })
	if i < 0 || len(slices.Compact(aliases)) > 1 {
		return errors.New("it must change exactly one table; draft a job for each")
	}
	if j.target = j.scope[i]; j.target.key() == nil {
		return fmt.Errorf("%s has no primary key, so its rows cannot be batched; add one", j.target.Name)
	}
	return nil
}

// shapeData makes one row in dueEvery meet the job's condition, and the others miss it.
func (d *drafter) shapeData(j *job) {
	due, rest := d.newNarrowing(j.scope), d.newNarrowing(j.scope)
	var shape func(conditions []ast.ExprNode)
	shape = func(conditions []ast.ExprNode) {
		for _, e := range conditions {
			if where, ok := wantedSubquery(e); ok {
				shape(syntax.Conjuncts(where))
			} else if due.require(e, true) {
				rest.require(e, false)
			} else if !j.isJoin(e) && !d.nameParent(j, e) {
				j.Notes = append(j.Notes, "The data is not shaped for "+restore(e)+"; see that it gives the job work.")
			}
		}
	}
	shape(syntax.Conjuncts(j.where))
	for _, c := range j.scope.columnsIn(j.where) {
		wanted, ok := due.domains[c]
		other, missed := rest.domains[c]
		// Times in a key stay distinct if they run away from the cutoff on both sides.
		apart := (c.kind == date || c.kind == moment) && missed && wanted.min == c.domain.min && other.min > wanted.max && wanted.values == nil
		switch {
		case !ok:
		case (c.axis.digit || c.pinned) && !apart && !wanted.null:
			j.Notes = append(j.Notes, c.name+" is part of a key and counts up as usual; see that it gives the job work.")
		default:
			if c.due = &wanted; missed {
				c.rest = &other
			}
		}
	}
}

// nameParent serves a condition such as tenant_id = 7 on a foreign key: that
// parent exists, and the due rows are its children.
func (d *drafter) nameParent(j *job, e ast.ExprNode) bool {
	n, ok := syntax.Bare(e).(*ast.BinaryOperationExpr)
	if !ok || n.Op != opcode.EQ {
		return false
	}
	c, _ := j.scope.columnOf(n.L)
	id, ok := d.number(n.R)
	if c == nil || c.link == nil || !ok || id < 1 || id > maxRows || len(c.link.columns) > 1 || c.pinned || c.link.rival != nil {
		return false
	}
	parent := c.parent()
	if d.written(parent, "row") != "row" {
		return false
	}
	parent.table.leastRows = max(parent.table.leastRows, int64(id))
	if !c.link.axis.digit {
		c.due = &domain{parent: formatNumber(id)}
	}
	return true
}

// wantedSubquery returns the WHERE of a subquery that must find a row.
func wantedSubquery(e ast.ExprNode) (ast.ExprNode, bool) {
	var inner ast.ExprNode
	switch n := syntax.Bare(e).(type) {
	case *ast.PatternInExpr:
		if !n.Not {
			inner = n.Sel
		}
	case *ast.ExistsSubqueryExpr:
		if !n.Not {
			inner = n.Sel
		}
	}
	if sub, ok := inner.(*ast.SubqueryExpr); ok {
		if query, ok := sub.Query.(*ast.SelectStmt); ok {
			return query.Where, true
		}
	}
	return nil, false
}

func (j *job) isJoin(e ast.ExprNode) bool {
	n, ok := syntax.Bare(e).(*ast.BinaryOperationExpr)
	if !ok || n.Op != opcode.EQ {
		return false
	}
	left, _ := j.scope.columnOf(n.L)
	right, _ := j.scope.columnOf(n.R)
	return left != nil && right != nil && left.table != right.table
}

// stopClock turns what the condition computes from the clock into params, so
// that every trial, both engines and the invariant mean the same rows.
func (d *drafter) stopClock(j *job) {
	stopped, _ := j.where.Accept(&visitor{visit: func(n ast.Node) ast.Node {
		if e, ok := n.(ast.ExprNode); ok && len(syntax.All[*ast.FuncCallExpr](e)) > 0 {
			if value, ok := d.constant(e); ok {
				name := d.param("cutoff", value, restore(e)+" on the day of the draft")
				return &placeholder{e, name}
			}
		}
		return n
	}})
	j.where = stopped.(ast.ExprNode)
}

// indexFor returns DDL for an index on the condition's equalities and first range.
func (j *job) indexFor() string {
	var equal, ranged []*column
	for _, e := range syntax.Conjuncts(j.where) {
		var subject ast.ExprNode
		list := &equal
		switch n := syntax.Bare(e).(type) {
		case *ast.BinaryOperationExpr:
			if subject = n.L; n.Op != opcode.EQ {
				list = &ranged
			}
		case *ast.PatternInExpr:
			subject = n.Expr
		case *ast.IsNullExpr:
			if subject = n.Expr; n.Not {
				list = &ranged
			}
		case *ast.BetweenExpr:
			subject, list = n.Expr, &ranged
		}
		const widest = 255 // characters, so that three columns fit in a key
		if c, _ := j.scope.columnOf(subject); c != nil && c.table == j.target.relation && !c.large && c.kind < jsonText &&
			c.domain.longest <= widest && !slices.Contains(equal, c) && !slices.Contains(ranged, c) {
			*list = append(*list, c)
		}
	}
	columns := append(equal[:min(2, len(equal))], ranged[:min(1, len(ranged))]...)
	if len(columns) == 0 || slices.ContainsFunc(slices.Concat(j.target.uniques, j.target.indexes), func(index []*column) bool {
		return len(index) >= len(columns) && slices.Equal(index[:len(columns)], columns)
	}) {
		return ""
	}
	return fmt.Sprintf("ALTER TABLE %s ADD KEY (%s)", quoteName(j.target.Name), strings.Join(qualified("", columns), ", "))
}

func qualified(prefix string, columns []*column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = prefix + quoteName(c.name)
	}
	return names
}

// writeJob writes the job's SQL, once the traffic is known.
func (d *drafter) writeJob(j *job, t traffic) {
	j.Index = j.indexFor()
	d.stopClock(j)
	alias, from, where := quoteName(j.target.alias), restore(j.from), restore(j.where)
	// Only a statement on one table may leave out the table's name.
	prefix, distinct, deleted := alias+".", "DISTINCT ", alias+" "
	if j.from.TableRefs.Right == nil && len(syntax.All[*ast.TableSource](j.from)) == 1 {
		if distinct = ""; j.target.alias == j.target.Name {
			prefix, deleted = "", ""
		}
	}
	key := qualified(prefix, j.target.key())
	j.KeyColumns = len(key)
	var selected, matched []string
	for i, name := range key {
		// A column of find becomes a variable, and must not hide another.
		selected = append(selected, fmt.Sprintf("%s AS key_%d", name, i+1))
		matched = append(matched, fmt.Sprintf("due.key_%d = %s.%s", i+1, alias, quoteName(j.target.key()[i].name)))
	}
	find := func() string {
		return fmt.Sprintf("SELECT %s%s FROM %s WHERE %s", distinct, strings.Join(selected, ", "), from, where)
	}
	j.Find = find()
	guard := fmt.Sprintf("WHERE %s IN (:keys) AND (%s)", key[0], where)
	if len(key) > 1 {
		guard = fmt.Sprintf("WHERE (%s) IN (:keys) AND (%s)", strings.Join(key, ", "), where)
	}
	j.Step = fmt.Sprintf("DELETE %sFROM %s %s", deleted, from, guard)
	j.InvariantNote = "No row that was due at the start is still there and due."

	var assignments, changes []string
	contested := false
	for i, a := range j.set {
		c, _ := j.scope.find(a.Column)
		name, value := alias+"."+quoteName(c.name), restore(a.Expr)
		if c.kind == number {
			value = fmt.Sprintf("ROUND(%s, %d)", value, c.places)
		}
		assignments, changes = append(assignments, restore(a)), append(changes, fmt.Sprintf("NOT (%s <=> (%s))", name, value))
		selected, matched = append(selected, fmt.Sprintf("%s AS old_%d", name, i+1)), append(matched, fmt.Sprintf("due.old_%d <=> %s", i+1, name))
		contested = contested || c.rest == nil && t.overwrites(c)
	}
	if j.set != nil {
		j.Step = fmt.Sprintf("UPDATE %s SET %s %s", from, strings.Join(assignments, ", "), guard)
		j.InvariantNote = "No row that was due at the start is still due, unchanged and in need of the change."
	}
	memory := quoteName(d.tableNames().fresh("due_at_start", "_"))
	j.Remember = fmt.Sprintf("CREATE TABLE %s (KEY (key_1%s)) %s", memory, keyPrefix(j.target.key()[0]), find())
	conditions := []string{"(" + where + ")", fmt.Sprintf("EXISTS (SELECT 1 FROM %s AS due WHERE %s)", memory, strings.Join(matched, " AND "))}
	if j.set != nil {
		conditions = append(conditions, "("+strings.Join(changes, " OR ")+")")
	}
	left := fmt.Sprintf("FROM %s\nWHERE %s", from, strings.Join(conditions, "\n  AND "))
	j.Invariant = "SELECT " + strings.Join(key, ", ") + " " + left
	if contested || slices.ContainsFunc(j.scope.columnsIn(j.where), func(c *column) bool { return c.rest == nil && !c.axis.digit && t.overwrites(c) }) {
		j.Invariant = fmt.Sprintf("SELECT COUNT(*) AS missed %s\nHAVING missed * 2 > (SELECT COUNT(*) FROM %s)", left, memory)
		j.InvariantNote = "The traffic may undo the job's work on a row, so this asks only that most due rows were done."
	}
}

func keyPrefix(c *column) string {
	if c.large {
		return "(64)"
	}
	return ""
}

func (t traffic) overwrites(c *column) bool {
	return slices.ContainsFunc(t.Transactions, func(tx *transaction) bool { return slices.Contains(tx.overwrites, c) })
}

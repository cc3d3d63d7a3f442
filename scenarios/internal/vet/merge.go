package vet

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"

	"github.com/contend-lab/contend/scenarios/internal/syntax"
)

// Role is what becomes of a variable when two writes merge.
type Role int

// The roles.
const (
	Param Role = iota
	// WholeParam is an integer, by which a sum can be multiplied without rounding.
	WholeParam
	Key
	Sum
	Last
)

var errIgnore = errors.New("IGNORE would drop or clip all of them where one does not fit; remove it")

// write is a statement whose runs are to be merged.
type write struct {
	statement
	roles map[string]Role
	table shape
	// written lists the columns that a run may change in a row that is there.
	written []string
	// inserted holds the new row's values, by column.
	inserted map[string]ast.ExprNode
	decimals map[string]int
}

// Merge refuses a write unless one run with merged arguments does what the runs
// would do one after another, and the runs of different keys may change places.
// That holds while no summed variable has more than its decimals, where it has any.
func Merge(parts, names []string, roles map[string]Role, describe func(table string) Table) (decimals map[string]int, err error) {
	s, err := parse(parts, names, "")
	if err != nil {
		return nil, err
	}
	w := &write{statement: s, roles: roles, decimals: map[string]int{}}
	return w.decimals, w.check(describe)
}

func (w *write) check(describe func(table string) Table) error {
	tables := syntax.All[*ast.TableSource](w.tree)
	if len(tables) != 1 || has[*ast.SelectStmt](w.tree) {
		return errors.New("it reads other rows than it writes; select what it needs in a step before, and write one table")
	}
	name := syntax.All[*ast.TableName](tables[0])[0].Name.O
	table := describe(name)
	switch {
	case table.Triggered:
		return fmt.Errorf("a trigger on %s would run once for them all; do its work in a step, or remove behind", name)
	case has[*ast.Limit](w.tree):
		return errors.New("with LIMIT each may change other rows; name the row in WHERE, and remove it")
	}
	w.table = readShape(table.DDL)
	switch tree := w.tree.(type) {
	case *ast.UpdateStmt:
		return w.update(tree)
	case *ast.InsertStmt:
		return w.upsert(tree, name)
	case *ast.DeleteStmt:
		return w.where(tree.Where)
	}
	return errors.New("it is no INSERT, UPDATE, DELETE or REPLACE")
}

func (w *write) update(s *ast.UpdateStmt) error {
	if s.IgnoreErr {
		return errIgnore
	}
	sums, err := w.assignments(s.List)
	if err != nil {
		return err
	}
	if err := w.where(s.Where); err != nil || len(sums) == len(s.List) {
		return err
	}
	// Additions commute. An overwrite needs its order, which only the writes of one key keep.
	var pinned []ast.ExprNode
	for _, condition := range syntax.Conjuncts(s.Where) {
		if eq, ok := syntax.Bare(condition).(*ast.BinaryOperationExpr); ok && eq.Op == opcode.EQ && (columnOf(eq.L) != "" || columnOf(eq.R) != "") {
			pinned = append(pinned, eq.L, eq.R)
		}
	}
	if name := w.keyOutside(pinned); name != "" {
		return fmt.Errorf("writes that differ in :%s may overwrite one row, and keep no order; require `column = :%[1]s` in WHERE, or list %[1]s under last", name)
	}
	return nil
}

// keyOutside names a key variable that none of the expressions is, or "".
func (w *write) keyOutside(values []ast.ExprNode) string {
	for _, name := range w.names {
		if w.roles[name] == Key && !slices.ContainsFunc(values, func(e ast.ExprNode) bool { return w.variable(e) == name }) {
			return name
		}
	}
	return ""
}

func (w *write) where(condition ast.ExprNode) error {
	if condition == nil {
		return nil
	}
	if name := w.uses(condition, Sum, Last); name != "" {
		return fmt.Errorf(":%s helps to choose the rows; list it under key, or take it out of WHERE", name)
	}
	if column := w.readsWritten(condition); column != "" {
		return fmt.Errorf("WHERE tests %s, which each write may change; take that test out, or remove behind", column)
	}
	return repeatable(condition, false)
}

// uses names a variable in e that has one of the roles, or "".
func (w *write) uses(e ast.ExprNode, roles ...Role) string {
	for _, name := range w.variables(e) {
		if slices.Contains(roles, w.roles[name]) {
			return name
		}
	}
	return ""
}

// readsWritten names a written column that e reads, or "".
func (w *write) readsWritten(e ast.ExprNode) string {
	incoming := syntax.All[*ast.ValuesExpr](e)
	for _, c := range syntax.All[*ast.ColumnNameExpr](e) {
		if slices.Contains(w.written, c.Name.Name.L) && !slices.ContainsFunc(incoming, func(v *ast.ValuesExpr) bool { return v.Column == c }) {
			return c.Name.Name.O
		}
	}
	return ""
}

// columnOf is the column that an expression is, in lower case, or "".
func columnOf(e ast.ExprNode) string {
	if c, ok := syntax.Bare(e).(*ast.ColumnNameExpr); ok {
		return c.Name.Name.L
	}
	return ""
}

// assignments checks that each either overwrites its column or adds to it, and returns what the latter add.
func (w *write) assignments(list []*ast.Assignment) (map[string]linear, error) {
	w.written = slices.Clone(w.table.derived)
	for i, a := range list {
		if slices.ContainsFunc(list[:i], func(b *ast.Assignment) bool { return b.Column.Name.L == a.Column.Name.L }) {
			return nil, fmt.Errorf("it sets %s twice; set it once", a.Column.Name.O)
		}
		w.written = append(w.written, a.Column.Name.L)
	}
	sums := map[string]linear{}
	for _, a := range list {
		column, err := a.Column.Name.L, error(nil)
		if w.readsWritten(a.Expr) == "" {
			err = w.overwrite(column, w.resolve(a.Expr))
		} else {
			sums[column], err = w.addition(column, a.Expr)
		}
		if err != nil {
			return nil, err
		}
	}
	return sums, nil
}

func (w *write) overwrite(column string, value ast.ExprNode) error {
	if name := w.uses(value, Sum); name != "" {
		return fmt.Errorf("%s would be set to the sum of :%s; list %[2]s under last, or write `%[1]s = %[1]s + :%[2]s`", column, name)
	}
	return repeatable(value, true)
}

package vet

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/format"

	"github.com/contend-lab/contend/scenarios/internal/syntax"
)

// upsert checks that the writes of a key meet in one row, and that it ends the
// same whether the first of them makes it or all do together.
func (w *write) upsert(s *ast.InsertStmt, table string) error {
	columns := w.table.columns
	if len(s.Columns) > 0 {
		columns = nil
		for _, c := range s.Columns {
			columns = append(columns, c.Name.L)
		}
	}
	switch {
	case !s.IsReplace && len(s.OnDuplicate) == 0:
		return errors.New("each INSERT adds a row, and they would add one; remove behind, or add ON DUPLICATE KEY UPDATE")
	case s.IgnoreErr:
		return errIgnore
	case len(s.Lists) != 1 || len(s.Lists[0]) != len(columns):
		return errors.New("want a list of columns and one row of values for them; give each row a step of its own")
	}
	w.inserted = map[string]ast.ExprNode{}
	for i, value := range s.Lists[0] {
		if has[*ast.ColumnNameExpr](value) {
			return fmt.Errorf("the value of %s reads a column; use variables and constants", columns[i])
		}
		w.inserted[columns[i]] = value
	}
	sums, err := w.assignments(s.OnDuplicate)
	if err != nil {
		return err
	}
	for _, a := range s.OnDuplicate {
		if err := w.agrees(a, sums); err != nil {
			return err
		}
	}
	for _, column := range columns {
		value := w.inserted[column]
		if name := w.uses(value, Sum, Last); name != "" && !s.IsReplace && !assigns(s.OnDuplicate, column) {
			return fmt.Errorf("%s would keep the first write's :%s, which merging loses; set it after ON DUPLICATE KEY UPDATE too", column, name)
		}
		if _, added := sums[column]; !added {
			if err := w.overwrite(column, value); err != nil {
				return err
			}
		}
	}
	return w.oneRow(table)
}

func assigns(list []*ast.Assignment, column string) bool {
	return slices.ContainsFunc(list, func(a *ast.Assignment) bool { return a.Column.Name.L == column })
}

// resolve is an expression without its parentheses, and the inserted value in place of VALUES(column).
func (w *write) resolve(e ast.ExprNode) ast.ExprNode {
	if incoming, ok := syntax.Bare(e).(*ast.ValuesExpr); ok && w.inserted[incoming.Column.Name.Name.L] != nil {
		e = w.inserted[incoming.Column.Name.Name.L]
	}
	return syntax.Bare(e)
}

// agrees checks that a write gives a new row just what it would add to an old one, or put in it.
func (w *write) agrees(a *ast.Assignment, sums map[string]linear) error {
	column := a.Column.Name.L
	value, given := w.inserted[column]
	sum, added := sums[column]
	switch {
	case added && len(sum) == 0 && (!given || w.uses(value, Sum, Last) == ""):
		// `id = id` only lets a duplicate pass.
		delete(sums, column)
		if columnOf(a.Expr) == column {
			w.written = slices.DeleteFunc(w.written, func(name string) bool { return name == column })
			return nil
		}
	case added && given:
		if first, err := w.linear(column, w.terms(value, false)); err == nil && slices.Equal(first, sum) {
			return nil
		}
	case given && w.spell(w.resolve(a.Expr)) == w.spell(syntax.Bare(value)):
		return nil
	}
	return fmt.Errorf("a new row gets another %s than ON DUPLICATE KEY UPDATE adds or sets; insert the variable, and write `%[1]s = %[1]s + VALUES(%[1]s)` or `%[1]s = VALUES(%[1]s)`", column)
}

// spell is the same for two expressions only if they are.
func (w *write) spell(e ast.ExprNode) string {
	var text strings.Builder
	if err := e.Restore(format.NewRestoreCtx(format.DefaultRestoreFlags, &text)); err != nil {
		return fmt.Sprintf("%p", e)
	}
	return fmt.Sprint(text.String(), w.variables(e))
}

// oneRow checks that two writes meet in a unique key exactly when their key variables agree.
func (w *write) oneRow(table string) error {
	// A number that the server gives out meets no other.
	keys := slices.DeleteFunc(slices.Clone(w.table.unique), func(key []string) bool {
		return w.table.counter != "" && w.inserted[w.table.counter] == nil && slices.Contains(key, w.table.counter)
	})
	if len(keys) == 0 {
		return fmt.Errorf("no unique key is known in which they would meet; declare one in a ddl of %s that is one CREATE TABLE", table)
	}
	for _, key := range keys {
		var values []ast.ExprNode
		for _, column := range key {
			if value := w.inserted[column]; value != nil && w.steady(value) && !slices.Contains(w.written, column) {
				values = append(values, value)
			}
		}
		if len(values) < len(key) || w.keyOutside(values) != "" {
			return fmt.Errorf("the unique key (%s) is not the key of the writes; insert each key variable into one of its columns and constants into the rest, and update none of them", strings.Join(key, ", "))
		}
	}
	return nil
}

// steady reports whether a value is a key variable, a param, or a constant but NULL.
func (w *write) steady(e ast.ExprNode) bool {
	if w.variable(e) != "" {
		return w.uses(e, Sum, Last) == ""
	}
	literal, ok := syntax.Bare(e).(ast.ValueExpr)
	return ok && literal.GetValue() != nil
}

package draft

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/format"
	"github.com/pingcap/tidb/pkg/parser/opcode"

	// The parser builds literals through a driver; this is its own, which needs no TiDB.
	literals "github.com/pingcap/tidb/pkg/parser/test_driver"
)

// marker is a "?" in a statement.
type marker = literals.ParamMarkerExpr

func parse(p *parser.Parser, sql string) (statement ast.StmtNode, err error) {
	// The driver panics on numbers that it does not implement.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	statements, _, err := p.ParseSQL(sql)
	if err == nil && len(statements) != 1 {
		err = errors.New("want one statement")
	}
	if err != nil {
		return nil, err
	}
	return statements[0], nil
}

// restore writes a tree as SQL.
func restore(n ast.Node) string {
	const flags = format.DefaultRestoreFlags | format.RestoreStringEscapeBackslash |
		format.RestoreStringWithoutCharset | format.RestoreSpacesAroundBinaryOperation
	var out strings.Builder
	// Only nodes that the parser never makes fail, and a Builder does not.
	_ = n.Restore(format.NewRestoreCtx(flags, &out))
	return out.String()
}

// visitor calls a function on each node, parents first. A node that it replaces is not entered.
type visitor struct {
	visit    func(ast.Node) ast.Node
	replaced ast.Node
}

func (v *visitor) Enter(n ast.Node) (ast.Node, bool) {
	if other := v.visit(n); other != n {
		v.replaced = other
	}
	return n, v.replaced != nil
}

func (v *visitor) Leave(n ast.Node) (ast.Node, bool) {
	if v.replaced != nil {
		n, v.replaced = v.replaced, nil
	}
	return n, true
}

// all lists a tree's nodes of one type, parents first.
func all[T ast.Node](root ast.Node) []T {
	var found []T
	root.Accept(&visitor{visit: func(n ast.Node) ast.Node {
		if match, ok := n.(T); ok {
			found = append(found, match)
		}
		return n
	}})
	return found
}

// placeholder is an expression that is written as :name.
type placeholder struct {
	ast.ExprNode
	name string
}

func (p *placeholder) Restore(ctx *format.RestoreCtx) error {
	ctx.WritePlain(":" + p.name)
	return nil
}

func (p *placeholder) Accept(ast.Visitor) (ast.Node, bool) { return p, true }

func bare(e ast.ExprNode) ast.ExprNode {
	for {
		inner, ok := e.(*ast.ParenthesesExpr)
		if !ok {
			return e
		}
		e = inner.Expr
	}
}

// conjuncts lists the conditions that AND joins.
func conjuncts(e ast.ExprNode) []ast.ExprNode {
	if e == nil {
		return nil
	}
	if and, ok := bare(e).(*ast.BinaryOperationExpr); ok && and.Op == opcode.LogicAnd {
		return append(conjuncts(and.L), conjuncts(and.R)...)
	}
	return []ast.ExprNode{e}
}

// call returns the arguments if the expression calls one of the functions.
func call(e ast.ExprNode, names ...string) ([]ast.ExprNode, bool) {
	if f, ok := bare(e).(*ast.FuncCallExpr); ok && slices.Contains(names, f.FnName.L) {
		return f.Args, true
	}
	return nil, false
}

// use is a table under the name that a statement gives it.
type use struct {
	alias string
	*relation
}

// scope is the tables of a statement, those of its subqueries last.
type scope []use

// scopeOf fails for a statement that names anything but the draft's tables.
func (d *drafter) scopeOf(statement ast.Node) (scope, error) {
	for _, name := range all[*ast.TableName](statement) {
		if name.Schema.O != "" {
			return nil, d.outside(name)
		}
	}
	if len(all[*ast.TableNameExpr](statement)) > 0 {
		return nil, errors.New("sequences are not drafted")
	}
	var s scope
	for _, source := range all[*ast.TableSource](statement) {
		name, ok := source.Source.(*ast.TableName)
		if !ok {
			continue
		}
		r := d.relation(name.Name.O)
		if r == nil {
			return nil, d.outside(name)
		}
		s = append(s, use{name.Name.O, r})
		if source.AsName.O != "" {
			s[len(s)-1].alias = source.AsName.O
		}
	}
	for _, f := range all[*ast.FuncCallExpr](statement) {
		if f.Schema.O != "" || slices.ContainsFunc(d.source.Routines, func(name string) bool { return strings.EqualFold(name, f.FnName.O) }) {
			return nil, fmt.Errorf("the stored function %s is not drafted", f.FnName.O)
		}
	}
	return s, nil
}

func (d *drafter) outside(name *ast.TableName) error {
	return fmt.Errorf("%s is not a table of %s", restore(&ast.TableName{Schema: name.Schema, Name: name.Name}), d.source.Name)
}

// find returns the column with that name and the alias of its table, or nil.
func (s scope) find(name *ast.ColumnName) (*column, string) {
	for _, u := range s {
		if c := u.column(name.Name.O); c != nil && (name.Table.O == "" || strings.EqualFold(name.Table.O, u.alias)) {
			return c, u.alias
		}
	}
	return nil, ""
}

// columnOf is find for an expression, which must be a column and no more.
func (s scope) columnOf(e ast.ExprNode) (*column, string) {
	if name, ok := bare(e).(*ast.ColumnNameExpr); ok {
		return s.find(name.Name)
	}
	return nil, ""
}

// columnsIn lists the columns that a tree mentions.
func (s scope) columnsIn(root ast.Node) []*column {
	var columns []*column
	for _, name := range all[*ast.ColumnName](root) {
		if c, _ := s.find(name); c != nil && !slices.Contains(columns, c) {
			columns = append(columns, c)
		}
	}
	return columns
}

// unqualify removes the source's name from before its tables. Left in, it would
// send a trial on the same server to the real data.
func (d *drafter) unqualify(ts tokens) tokens {
	for i := len(ts) - 3; i >= 0; i-- {
		if ts[i].name() == d.source.Name && ts[i+1].is(".") && d.relation(ts[i+2].name()) != nil {
			ts[i+2].spaced = ts[i].spaced
			ts = slices.Delete(ts, i, i+2)
		}
	}
	return ts
}

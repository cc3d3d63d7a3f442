// Package syntax reads MySQL's SQL into trees, with TiDB's parser, and searches them.
package syntax

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"

	// The parser builds literals through a driver; this is its own, which needs no TiDB.
	literals "github.com/pingcap/tidb/pkg/parser/test_driver"
)

// Marker is a "?" in a statement.
type Marker = literals.ParamMarkerExpr

// Parse reads exactly one statement.
func Parse(p *parser.Parser, sql string) (statement ast.StmtNode, err error) {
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

// ParseCut reads a statement that was cut at its placeholders, so that parts is
// one longer than names. The placeholder called table becomes a table of that
// name after a colon. The others become Markers, and places gives each one's
// position among the names by its Offset.
func ParseCut(parts, names []string, table string) (statement ast.StmtNode, places map[int]int, err error) {
	places = map[int]int{}
	var text strings.Builder
	for i, name := range names {
		if text.WriteString(parts[i]); name == table {
			text.WriteString("`:" + table + "`")
			continue
		}
		places[text.Len()] = i
		text.WriteString("?")
	}
	text.WriteString(parts[len(names)])
	statement, err = Parse(parser.New(), text.String())
	return statement, places, err
}

// walker is called with each node, parents first, and says whether to enter it.
type walker func(ast.Node) (enter bool)

func (w walker) Enter(n ast.Node) (ast.Node, bool) { return n, !w(n) }
func (w walker) Leave(n ast.Node) (ast.Node, bool) { return n, true }

func collect[T ast.Node](root ast.Node, enter walker) []T {
	var found []T
	root.Accept(walker(func(n ast.Node) bool {
		if match, ok := n.(T); ok {
			found = append(found, match)
		}
		return enter(n)
	}))
	return found
}

// All lists a tree's nodes of one type, parents first.
func All[T ast.Node](root ast.Node) []T {
	return collect[T](root, func(ast.Node) bool { return true })
}

// Own is All without what lies inside the tree's subqueries and derived tables.
func Own[T ast.Node](root ast.Node) []T {
	return collect[T](root, func(n ast.Node) bool {
		switch n.(type) {
		case *ast.SubqueryExpr, *ast.TableSource:
			return false
		}
		return true
	})
}

// Bare is an expression without the parentheses around it.
func Bare(e ast.ExprNode) ast.ExprNode {
	for {
		inner, ok := e.(*ast.ParenthesesExpr)
		if !ok {
			return e
		}
		e = inner.Expr
	}
}

// Conjuncts lists the conditions that AND joins.
func Conjuncts(e ast.ExprNode) []ast.ExprNode {
	if e == nil {
		return nil
	}
	if and, ok := Bare(e).(*ast.BinaryOperationExpr); ok && and.Op == opcode.LogicAnd {
		return append(Conjuncts(and.L), Conjuncts(and.R)...)
	}
	return []ast.ExprNode{e}
}

package vet

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"

	"github.com/contend-lab/contend/scenarios/internal/syntax"
)

// term is one part of a sum.
type term struct {
	ast.ExprNode
	negative bool
}

// terms takes a sum apart.
func (w *write) terms(e ast.ExprNode, negative bool) []term {
	e = w.resolve(e)
	switch e := e.(type) {
	case *ast.BinaryOperationExpr:
		if e.Op == opcode.Plus || e.Op == opcode.Minus {
			return append(w.terms(e.L, negative), w.terms(e.R, negative != (e.Op == opcode.Minus))...)
		}
	case *ast.UnaryOperationExpr:
		if e.Op == opcode.Plus || e.Op == opcode.Minus {
			return w.terms(e.V, negative != (e.Op == opcode.Minus))
		}
	}
	return []term{{e, negative}}
}

// linear is a sum of whole multiples of summed variables, each spelled out, in sorted order.
type linear []string

// addition reads `column ± multiples of summed variables`, and returns what is added.
func (w *write) addition(column string, e ast.ExprNode) (linear, error) {
	terms := w.terms(e, false)
	if own := slices.IndexFunc(terms, func(t term) bool { return !t.negative && w.isColumn(column, t.ExprNode) }); own >= 0 {
		terms = slices.Delete(terms, own, own+1)
	}
	for _, t := range terms {
		if read := w.readsWritten(t.ExprNode); read != "" {
			return nil, fmt.Errorf("the new %s depends on %s, which each write may change; write `%[1]s = %[1]s + :delta` with delta under sum, or `%[1]s = :value` with value under last", column, read)
		}
	}
	return w.linear(column, terms)
}

// isColumn also takes the column with a constant in place of NULL, which only the first write can meet.
func (w *write) isColumn(column string, e ast.ExprNode) bool {
	if f, ok := e.(*ast.FuncCallExpr); ok && (f.FnName.L == ast.Ifnull || f.FnName.L == ast.Coalesce) && len(f.Args) == 2 && w.whole(f.Args[1]) != "" {
		e = f.Args[0]
	}
	return columnOf(e) == column
}

func (w *write) linear(column string, terms []term) (linear, error) {
	var sum linear
	for _, t := range terms {
		if factors, ok := w.multiple(t.ExprNode); ok {
			sum = append(sum, fmt.Sprint(t.negative, factors))
			w.noteDecimals(column, t.ExprNode)
			continue
		}
		switch name, whole := w.variable(t.ExprNode), w.whole(t.ExprNode); {
		case name != "":
			return nil, fmt.Errorf("%s would change by :%s once for all of them; list %[2]s under sum", column, name)
		case whole != "":
			return nil, fmt.Errorf("%s would change by %s once for all of them; bind it with `let: {delta: %[2]s}`, write :delta in its place, and list delta under sum", column, whole)
		}
		return nil, fmt.Errorf("what is added to %s is no summed variable or whole multiple of one; compute it under let, and list that variable under sum", column)
	}
	slices.Sort(sum)
	return sum, nil
}

// noteDecimals holds the variables in e to what the column can keep.
func (w *write) noteDecimals(column string, e ast.ExprNode) {
	kept, exact := w.table.decimals[column]
	for _, name := range w.variables(e) {
		if before, known := w.decimals[name]; exact && (!known || kept < before) {
			w.decimals[name] = kept
		}
	}
}

// multiple reads a summed variable times whole numbers. A fraction would be rounded once, and not in each write.
func (w *write) multiple(e ast.ExprNode) (factors string, ok bool) {
	e = w.resolve(e)
	if name := w.variable(e); name != "" {
		return ":" + name, w.roles[name] == Sum
	}
	product, ok := e.(*ast.BinaryOperationExpr)
	if !ok || product.Op != opcode.Mul {
		return "", false
	}
	for _, sides := range [][2]ast.ExprNode{{product.L, product.R}, {product.R, product.L}} {
		if rest, ok := w.multiple(sides[0]); ok && w.whole(sides[1]) != "" {
			return rest + "*" + w.whole(sides[1]), true
		}
	}
	return "", false
}

// whole spells an integer constant or param, and is "" for anything else.
func (w *write) whole(e ast.ExprNode) string {
	if name := w.variable(e); name != "" && w.roles[name] == WholeParam {
		return ":" + name
	}
	if literal, ok := syntax.Bare(e).(ast.ValueExpr); ok {
		if n, ok := literal.GetValue().(int64); ok {
			return strconv.FormatInt(n, 10)
		}
	}
	return ""
}

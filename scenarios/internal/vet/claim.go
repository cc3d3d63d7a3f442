package vet

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/contend-lab/contend/scenarios/internal/syntax"
)

// Claim refuses a query whose answer for one key may depend on the other keys or
// on chance. Of its placeholders, keys is the batch's list and rows its table.
func Claim(parts, names []string, keys, rows string, isParam func(name string) bool) error {
	s, err := parse(parts, names, rows)
	if err != nil {
		return err
	}
	query, plain := s.tree.(*ast.SelectStmt)
	ofBatch := slices.DeleteFunc(slices.Clone(names), isParam)
	other := slices.IndexFunc(ofBatch, func(name string) bool { return name != keys && name != rows })
	switch {
	case has[*ast.Limit](s.tree):
		return errors.New("LIMIT leaves out keys that are still due; remove it, and set job.batch to lock fewer at once")
	case !plain:
		return errors.New("only the last part of a UNION or the like would be locked; write one SELECT")
	case has[*ast.AggregateFuncExpr](query) || has[*ast.WindowFuncExpr](query) || has[*ast.GroupByClause](query):
		return errors.New("an aggregate, a window or GROUP BY looks at several rows; select the plain keys, and test the rest in job.steps")
	case other >= 0:
		return fmt.Errorf(":%s depends on the batch; use only :%s or :%s, and params", ofBatch[other], keys, rows)
	case len(ofBatch) != 1 || !s.narrows(query, keys, rows):
		return fmt.Errorf("name the batch once, as `WHERE id IN (:%s) AND …` or `JOIN :%s` in the outermost SELECT", keys, rows)
	}
	return repeatable(query, true)
}

// narrows reports whether the query joins the batch, or has it in a condition that every row must meet.
func (s statement) narrows(query *ast.SelectStmt, keys, rows string) bool {
	joins := func(query *ast.SelectStmt) bool {
		return query.From != nil && slices.ContainsFunc(syntax.Own[*ast.TableSource](query.From), func(source *ast.TableSource) bool {
			table, ok := source.Source.(*ast.TableName)
			return ok && table.Name.O == ":"+rows
		})
	}
	conditions := syntax.Conjuncts(query.Where)
	for _, on := range syntax.Own[*ast.OnCondition](query) {
		conditions = append(conditions, syntax.Conjuncts(on.Expr)...)
	}
	return joins(query) || slices.ContainsFunc(conditions, func(e ast.ExprNode) bool {
		in, ok := syntax.Bare(e).(*ast.PatternInExpr)
		if !ok || in.Not {
			return false
		}
		if subquery, ok := in.Sel.(*ast.SubqueryExpr); ok {
			inner, ok := subquery.Query.(*ast.SelectStmt)
			return ok && joins(inner)
		}
		return len(in.List) == 1 && s.variable(in.List[0]) == keys
	})
}

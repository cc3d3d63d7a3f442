package draft

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"

	"github.com/contend-lab/contend/scenarios/internal/syntax"
)

// narrowing finds domains whose every value makes a condition true, or false.
// It serves both for CHECKs and for the job's WHERE.
type narrowing struct {
	*drafter
	scope   scope
	domains map[*column]domain
}

func (d *drafter) newNarrowing(s scope) *narrowing { return &narrowing{d, s, map[*column]domain{}} }

// require reports whether it succeeded, and changes nothing if not.
func (n *narrowing) require(e ast.ExprNode, want bool) bool {
	return n.attempt(func() bool { return n.narrow(syntax.Bare(e), want) })
}

func (n *narrowing) attempt(try func() bool) bool {
	before := maps.Clone(n.domains)
	if try() {
		return true
	}
	n.domains = before
	return false
}

// both requires two things, or else either of them.
func (n *narrowing) both(needed bool, first, second func() bool) bool {
	if needed {
		return first() && second()
	}
	return n.attempt(first) || n.attempt(second)
}

func (n *narrowing) narrow(e ast.ExprNode, want bool) bool {
	switch x := e.(type) {
	case *ast.UnaryOperationExpr:
		return (x.Op == opcode.Not || x.Op == opcode.Not2) && n.require(x.V, !want)
	case *ast.BinaryOperationExpr:
		if x.Op == opcode.LogicAnd || x.Op == opcode.LogicOr {
			return n.both((x.Op == opcode.LogicAnd) == want,
				func() bool { return n.require(x.L, want) }, func() bool { return n.require(x.R, want) })
		}
		return n.compare(x.L, x.Op, x.R, want)
	case *ast.BetweenExpr:
		want = want != x.Not
		return n.both(want,
			func() bool { return n.compare(x.Expr, opcode.LE, x.Right, want) }, func() bool { return n.compare(x.Expr, opcode.GE, x.Left, want) })
	case *ast.PatternInExpr:
		return x.Sel == nil && n.among(x.Expr, x.List, want != x.Not)
	case *ast.IsNullExpr:
		return n.edit(x.Expr, func(c *column, dom *domain) bool {
			if want == x.Not {
				dom.present = true
				return !dom.null
			}
			dom.null = true
			return c.nullable && !dom.present
		})
	case *ast.IsTruthExpr:
		return n.require(x.Expr, want != x.Not == (x.True != 0))
	case *ast.PatternLikeOrIlikeExpr:
		return n.like(x, want != x.Not)
	case *ast.ColumnNameExpr:
		return n.compare(x, opcode.NE, ast.NewValueExpr(0, "", ""), want)
	}
	args, ok := call(e, "json_valid")
	return ok && want && len(args) == 1 && n.edit(args[0], func(_ *column, dom *domain) bool {
		dom.json = true
		return true
	})
}

// edit changes the domain of the column that the expression is.
func (n *narrowing) edit(e ast.ExprNode, change func(*column, *domain) bool) bool {
	c, _ := n.scope.columnOf(e)
	if c == nil || c.generated && c.path == nil {
		return false
	}
	dom, ok := n.domains[c]
	if !ok {
		dom = c.domain
	}
	before := dom
	if !change(c, &dom) || dom.min > c.room(dom) || dom.shortest > dom.longest {
		return false
	}
	// A foreign key takes its parent's values, which count up from 1.
	if slices.ContainsFunc(c.table.links, func(l *link) bool { return slices.Contains(l.columns, c) }) &&
		(dom.min > max(before.min, 1) || dom.max < before.max || len(dom.values) != len(before.values) || dom.before+dom.after != "") {
		return false
	}
	n.domains[c] = dom
	return true
}

func (n *narrowing) compare(left ast.ExprNode, op opcode.Op, right ast.ExprNode, want bool) bool {
	type forms struct{ negated, mirrored opcode.Op }
	ops := map[opcode.Op]forms{
		opcode.EQ: {opcode.NE, opcode.EQ}, opcode.NE: {opcode.EQ, opcode.NE}, opcode.NullEQ: {opcode.NE, opcode.EQ},
		opcode.LT: {opcode.GE, opcode.GT}, opcode.LE: {opcode.GT, opcode.GE},
		opcode.GT: {opcode.LE, opcode.LT}, opcode.GE: {opcode.LT, opcode.LE},
	}
	if _, ok := ops[op]; !ok {
		return false
	}
	if op = ops[op].negated; want {
		op = ops[op].negated
	}
	if _, ok := n.constant(left); ok {
		left, op, right = right, ops[op].mirrored, left
	}
	value, ok := n.constant(right)
	if !ok {
		if op == opcode.GT || op == opcode.GE {
			return n.order(right, left)
		}
		return op != opcode.EQ && n.order(left, right)
	}
	if args, ok := call(left, ast.CharLength, ast.CharacterLength, ast.Length); ok && len(args) == 1 {
		length, isNumber := n.number(right)
		return isNumber && n.edit(args[0], func(c *column, dom *domain) bool {
			span := domain{min: int64(max(dom.shortest, 1)), max: int64(dom.longest)}
			span.cut(op, length, 1, span.max)
			dom.shortest, dom.longest = int(span.min), int(span.max)
			return c.kind == text && dom.values == nil
		})
	}
	if args, ok := call(left, ast.Date); ok && len(args) == 1 {
		left = args[0]
	}
	return n.edit(left, func(c *column, dom *domain) bool { return n.bound(c, dom, op, value) })
}

func (n *narrowing) bound(c *column, dom *domain, op opcode.Op, value string) bool {
	p, ordered := n.position(c, value)
	if dom.null {
		return false
	}
	dom.present = true
	switch {
	case dom.values != nil:
		dom.values = slices.DeleteFunc(slices.Clone(dom.values), func(v string) bool {
			if q, ok := n.position(c, v); ok && ordered {
				one := domain{min: int64(q), max: int64(q)}
				one.cut(op, p, one.min, one.max)
				return one.min > one.max
			}
			return op != opcode.EQ && op != opcode.NE || strings.EqualFold(v, value) != (op == opcode.EQ)
		})
		return len(dom.values) > 0
	case ordered:
		low, high := c.window(*dom)
		dom.cut(op, p, low, high)
		return true
	case op == opcode.EQ:
		dom.values = []string{value}
		return c.kind == text && len([]rune(value)) <= dom.longest || c.kind == uuidText || c.kind == clock
	default:
		// Generated text is never a word that someone chose.
		return op == opcode.NE
	}
}

// cut keeps the positions that stand in a relation to p. For NE it keeps one
// side, which has some of low..high if it can.
func (dom *domain) cut(op opcode.Op, p float64, low, high int64) {
	below, above := int64(math.Floor(p)), int64(math.Ceil(p))
	switch op {
	case opcode.LT:
		dom.max = min(dom.max, above-1)
	case opcode.LE:
		dom.max = min(dom.max, below)
	case opcode.GT:
		dom.min = max(dom.min, below+1)
	case opcode.GE:
		dom.min = max(dom.min, above)
	case opcode.EQ:
		dom.min, dom.max = max(dom.min, above), min(dom.max, below)
	default:
		if below < high || low == high && below == low {
			dom.cut(opcode.GT, p, low, high)
		} else {
			dom.cut(opcode.LT, p, low, high)
		}
	}
}

// order puts all values of one column below all of another's.
func (n *narrowing) order(lesser, greater ast.ExprNode) bool {
	var first *column
	var middle int64
	ordered := func(c *column, dom *domain) bool {
		return c.kind <= clock && dom.values == nil && !c.counter && (first == nil || c.kind == first.kind && c.scale == first.scale)
	}
	return n.edit(lesser, func(c *column, dom *domain) bool {
		low, high := c.window(*dom)
		middle = low + (high-low)/2
		dom.max = middle
		defer func() { first = c }()
		return ordered(c, dom) && !slices.ContainsFunc(c.table.uniques, func(key []*column) bool { return len(key) == 1 && key[0] == c })
	}) && n.edit(greater, func(c *column, dom *domain) bool {
		dom.min = max(dom.min, middle+1)
		return ordered(c, dom) && c.table == first.table
	})
}

func (n *narrowing) among(e ast.ExprNode, list []ast.ExprNode, want bool) bool {
	return n.edit(e, func(c *column, dom *domain) bool {
		var allowed []string
		for _, item := range list {
			value, ok := n.constant(item)
			if alone := *dom; ok && want && n.bound(c, &alone, opcode.EQ, value) {
				allowed = append(allowed, value)
			} else if !want && (!ok || !n.bound(c, dom, opcode.NE, value)) {
				return false
			}
		}
		if want {
			dom.values, dom.present = allowed, true
		}
		return !want || len(allowed) > 0
	})
}

func (n *narrowing) like(x *ast.PatternLikeOrIlikeExpr, want bool) bool {
	pattern, ok := literal(x.Pattern)
	return ok && n.edit(x.Expr, func(c *column, dom *domain) bool {
		if c.kind != text || dom.values != nil || dom.null || dom.before+dom.after != "" {
			return false
		}
		if !want {
			return strings.Trim(pattern, "%_") != ""
		}
		plain := strings.NewReplacer(`\_`, "_", "_", "x", "%", "")
		before, after, open := strings.Cut(pattern, "%")
		if !open {
			return n.bound(c, dom, opcode.EQ, plain.Replace(before))
		}
		dom.before, dom.after, dom.present = plain.Replace(before), plain.Replace(after), true
		dom.longest -= len(dom.before + dom.after)
		return dom.longest > 0
	})
}

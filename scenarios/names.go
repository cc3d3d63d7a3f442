package scenarios

import (
	"slices"
	"strings"

	"github.com/contend-lab/contend/scenarios/document"
	"github.com/contend-lab/contend/scenarios/expression"
)

// known is the variables, beside the params, that may have a value at some point.
// Which columns a query returns only the server can say, so any word in one counts.
type known struct {
	names []string
	// anything is set after a query whose columns are not spelled out.
	anything bool
}

func (k known) with(names ...string) known {
	k.names = slices.Concat(k.names, names)
	return k
}

func (k known) without(name string) known {
	k.names = slices.DeleteFunc(slices.Clone(k.names), func(other string) bool { return other == name })
	return k
}

func (k known) after(s *Statement) known {
	if !s.ReturnsRows() {
		return k.with(VarAffected)
	}
	k.anything = k.anything || s.star || s.Verb != "SELECT"
	return k.with(s.words...)
}

// isParam reports whether a name is that of a param which nothing has set anew.
func (c *compiler) isParam(name string, k known) bool {
	_, ok := c.plan.constants[name]
	return ok && !slices.Contains(k.names, name)
}

// require reports the first of the names that cannot have a value.
func (c *compiler) require(path []string, names []string, k known, remedy string) {
	for _, name := range names {
		if _, param := c.plan.constants[name]; !param && !k.anything && !slices.Contains(k.names, name) {
			hint := document.Suggest(name, slices.Concat(c.plan.Spec.Params.Names(), k.names))
			if !strings.HasPrefix(hint, "did you mean") {
				hint = remedy
			}
			if constant := expression.NameHint(name); constant != "" && remedy == expressionHint {
				hint = constant
			}
			c.fail(path, "unknown name %q; %s", name, hint)
		}
	}
}

const (
	defineHint     = "define it under params or let, or select it in an earlier step"
	expressionHint = "define it under params or let; if it is meant as it stands, " + expression.TextHint
)

// inOrder sorts bindings so that each follows those that it reads. One that
// reads its own name means the outer value.
func (c *compiler) inOrder(bindings []Binding, outer known) []Binding {
	var sorted []Binding
	const visiting, done = 1, 2
	state := make([]int, len(bindings))
	var visit func(i int)
	all := outer.with()
	for _, b := range bindings {
		all.names = append(all.names, b.Name)
	}
	visit = func(i int) {
		b := bindings[i]
		if state[i] == visiting {
			c.fail(b.Path, "depends on itself through other values; break the circle")
		}
		if state[i] != 0 {
			return
		}
		state[i] = visiting
		for j, other := range bindings {
			if j != i && other.Name != VarRow && slices.Contains(b.Expression.Names, other.Name) {
				visit(j)
			}
		}
		visible := all
		if slices.Contains(b.Expression.Names, b.Name) {
			own := len(outer.names) + i
			visible.names = slices.Delete(slices.Clone(all.names), own, own+1)
		}
		c.require(b.Path, b.Expression.Names, visible, expressionHint)
		state[i], sorted = done, append(sorted, b)
	}
	for i := range bindings {
		visit(i)
	}
	return sorted
}

// Reads lists the variables that the step itself needs, nested steps aside.
func (s *Step) Reads() []string {
	var names []string
	for _, e := range []*expression.Expression{s.When, s.Over, s.Rejected} {
		if e != nil {
			names = append(names, e.Names...)
		}
	}
	for _, b := range s.Let {
		names = append(names, b.Expression.Names...)
	}
	if s.SQL != nil {
		names = append(names, s.SQL.Names...)
	}
	return names
}

// noteDefinitions fills in each step's Defines.
func noteDefinitions(steps []*Step) {
	var read []string
	for step := range Walk(steps) {
		read = append(read, step.Reads()...)
	}
	slices.Sort(read)
	read = slices.Compact(read)
	for step := range Walk(steps) {
		var k known
		for inner := range Walk([]*Step{step}) {
			if inner.SQL != nil {
				k = k.after(inner.SQL)
			}
			for _, b := range inner.Let {
				k = k.with(b.Name)
			}
		}
		step.Defines = slices.DeleteFunc(slices.Clone(read), func(name string) bool { return !k.anything && !slices.Contains(k.names, name) })
	}
}

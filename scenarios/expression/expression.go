// Package expression evaluates a scenario's expressions: the expr language,
// with generators whose random values depend only on a seed, a stream and an index.
package expression

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/types"
	"github.com/expr-lang/expr/vm"

	"github.com/contend-lab/contend/scenarios/document"
)

// Expression is compiled and safe for concurrent use, each caller with its own Scope.
type Expression struct {
	Source string
	// Names lists the variables that it reads.
	Names   []string
	stream  Stream
	program *vm.Program
	// lone means that the expression is one name, whose value passes unchanged.
	lone bool
}

// bareDate would otherwise be a subtraction: 2027-01-31 is 1995.
var bareDate = regexp.MustCompile(`^\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?)?$`)

// clockFunctions are left out of the language: they would make runs differ.
func clockFunctions() []string { return []string{"now", "date", "duration", "timezone"} }

// Compile prepares an expression that draws its random values from the stream.
func Compile(source string, stream Stream) (*Expression, error) {
	text := source
	if bareDate.MatchString(text) {
		text = `"` + text + `"`
	}
	tree, err := parser.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("cannot read the expression %q: %s; %s", source, message(err), syntaxHint(source))
	}
	found := survey{callees: map[ast.Node]bool{}}
	ast.Walk(&tree.Node, &found)
	all := generators()
	e := &Expression{Source: source, stream: stream, Names: found.variables()}
	_, e.lone = tree.Node.(*ast.IdentifierNode)

	env := types.Map{scopeName: types.Any}
	for _, name := range e.Names {
		env[name] = types.Any
	}
	options := []expr.Option{expr.Env(env), expr.Patch(&patcher{[]rune(text), all})}
	for _, call := range found.calls {
		g, ok := all[call.name]
		switch {
		case slices.Contains(clockFunctions(), call.name):
			return nil, fmt.Errorf("%s() would make runs differ; use a date from params with add_days or add_seconds", call.name)
		case !ok && !slices.Contains(builtin.Names, call.name):
			return nil, fmt.Errorf("unknown function %q; %s", call.name, document.Suggest(call.name, slices.Sorted(maps.Keys(all))))
		case ok && (call.arguments < g.least || call.arguments > g.most):
			return nil, fmt.Errorf("%s got %d arguments; write %s", call.name, call.arguments, g.usage)
		case ok:
			options = append(options, expr.Function(hidden(call.name), g.function()))
		}
	}
	options = append(options, expr.Function(hidden(realUniformName), realUniform().function()))
	if e.program, err = expr.Compile(text, options...); err != nil {
		return nil, fmt.Errorf("cannot use the expression %q: %s", source, message(err))
	}
	return e, nil
}

func message(err error) string {
	if located, ok := errors.AsType[*file.Error](err); ok {
		return located.Message
	}
	return err.Error()
}

// Eval computes the expression at the scope's index.
func (e *Expression) Eval(s *Scope) (Value, error) {
	for _, name := range e.Names {
		if !s.reveal(name) {
			return nil, fmt.Errorf("%q has no value here: no earlier step set it", name)
		}
	}
	if e.lone {
		v, _ := s.Get(e.Names[0])
		return v, nil
	}
	s.Random(e.stream)
	v, err := s.machine.Run(e.program, s.visible)
	if err == nil {
		v, err = normalize(v)
	}
	if err != nil {
		return nil, e.explain(s, err)
	}
	return v, nil
}

func (e *Expression) explain(s *Scope, err error) error {
	var values []string
	for _, name := range e.Names {
		values = append(values, name+" = "+show(s.visible[name]))
	}
	where := ""
	if len(values) > 0 {
		where = ", where " + strings.Join(values, ", ")
	}
	return fmt.Errorf("%s in %q%s", message(err), e.Source, where)
}

func show(v Value) string {
	switch x := v.(type) {
	case nil:
		return "nil"
	case string:
		return fmt.Sprintf("the text %.40q", x)
	default:
		return fmt.Sprintf("%.60s", Text(v))
	}
}

// Holds evaluates a condition.
func (e *Expression) Holds(s *Scope) (bool, error) {
	v, err := e.Eval(s)
	if err != nil {
		return false, err
	}
	yes, ok := v.(bool)
	if !ok {
		return false, fmt.Errorf("%q gives %s, want true or false; compare it, as in `x != nil` or `x > 0`", e.Source, show(v))
	}
	return yes, nil
}

// Number evaluates an expression that must give a number.
func (e *Expression) Number(s *Scope) (float64, error) {
	v, err := e.Eval(s)
	if err != nil {
		return 0, err
	}
	if e.lone {
		v = s.visible[e.Names[0]]
	}
	x, ok := asFloat(v)
	if !ok {
		return 0, fmt.Errorf("%q gives %s, want a number", e.Source, show(v))
	}
	return x, nil
}

type call struct {
	name      string
	arguments int
}

// survey lists what an expression refers to.
type survey struct {
	identifiers []*ast.IdentifierNode
	callees     map[ast.Node]bool
	declared    []string
	calls       []call
}

func (s *survey) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		s.identifiers = append(s.identifiers, n)
	case *ast.VariableDeclaratorNode:
		s.declared = append(s.declared, n.Name)
	case *ast.BuiltinNode:
		s.calls = append(s.calls, call{n.Name, len(n.Arguments)})
	case *ast.CallNode:
		if callee, ok := n.Callee.(*ast.IdentifierNode); ok {
			s.callees[callee] = true
			s.calls = append(s.calls, call{callee.Value, len(n.Arguments)})
		}
	}
}

func (s *survey) variables() []string {
	var names []string
	for _, n := range s.identifiers {
		if !s.callees[n] && !slices.Contains(s.declared, n.Value) && !slices.Contains(names, n.Value) {
			names = append(names, n.Value)
		}
	}
	return names
}

// hidden keeps a generator's name apart from variables: a column may be called "text".
func hidden(name string) string { return name + "()" }

// patcher hands each generator its scope as a first argument.
type patcher struct {
	source     []rune
	generators map[string]generator
}

func (p *patcher) Visit(node *ast.Node) {
	n, ok := (*node).(*ast.CallNode)
	if !ok {
		return
	}
	callee, ok := n.Callee.(*ast.IdentifierNode)
	if !ok {
		return
	}
	name := callee.Value
	if _, ok := p.generators[name]; !ok {
		return
	}
	if name == "uniform" && slices.ContainsFunc(n.Arguments, p.hasDecimalPoint) {
		name = realUniformName
	}
	ast.Patch(node, &ast.CallNode{
		Callee:    &ast.IdentifierNode{Value: hidden(name)},
		Arguments: append([]ast.Node{&ast.IdentifierNode{Value: scopeName}}, n.Arguments...),
	})
}

func (p *patcher) hasDecimalPoint(n ast.Node) bool {
	if signed, ok := n.(*ast.UnaryNode); ok {
		n = signed.Node
	}
	_, isFloat := n.(*ast.FloatNode)
	if !isFloat {
		return false
	}
	written := string(p.source[n.Location().From:n.Location().To])
	return strings.Contains(written, ".") && !strings.ContainsAny(written, "eE")
}

package routing

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/contend-lab/contend/scenarios/expression"
	"github.com/contend-lab/contend/scenarios/internal/syntax"
)

// SQL is a statement cut at its placeholders: Parts is one longer than Names.
type SQL struct{ Parts, Names []string }

// Reach is the shards that a statement goes to.
type Reach int

// The reaches.
const (
	// Keyed statements go to the shards of their keys.
	Keyed Reach = iota
	// Scattered ones go to all shards, each of which does its part.
	Scattered
	// Anywhere is a read of replicated tables, or of none, which any shard can answer.
	Anywhere
	// Leader is a locking read of replicated tables. All take their locks on the first shard.
	Leader
	// Everywhere is a write to replicated tables, which every shard repeats.
	Everywhere
)

// Route is how one statement runs on the shards.
type Route struct {
	Reach Reach
	Keys  []Key
	// Obstacle, if set, says why the statement is right only on a single shard.
	Obstacle string
	Merge    Merge
	// Locks is true of writes too.
	Writes, Locks bool
	// InBatch means that it needs no other shard than its batch's.
	InBatch bool
	// Follows means that it asks the session about the statement before it.
	Follows bool
	// Numbered, if set, is the AUTO_INCREMENT column that an INSERT … SELECT leaves to the server.
	Numbered string
}

// Key is a value of the partition column, or a list of them.
type Key struct {
	// Name is a placeholder, and Arg its place among the arguments.
	Name string
	Arg  int
	// Constant is the value where there is no placeholder.
	Constant expression.Value
	// Batch stands for the keys of the batch that is being worked on.
	Batch bool
	// list means that the placeholder may hold a list.
	list bool
}

// Value is the key in one execution. It does not apply to a Batch key.
func (k Key) Value(args []expression.Value) expression.Value {
	if k.Name == "" {
		return k.Constant
	}
	return args[k.Arg]
}

// rowsTable stands in the parsed text for the placeholder that is a derived table.
const rowsTable = ":rows"

// analysis is the work on one statement. It keeps the first refusal and carries on.
type analysis struct {
	schema *Schema
	batch  *Batch
	// markers holds the placeholders by their offset in the parsed text.
	markers map[int]Key
	tree    ast.StmtNode

	sites []*site
	// seen holds the tables and subqueries that have been taken in.
	seen              map[ast.Node]bool
	written           []*table
	replicated, locks bool
	// starred means that the positions of some query's columns are not sure.
	starred bool
	// numbered becomes Route.Numbered.
	numbered string
	refusal  error
}

func (a *analysis) refuse(format string, args ...any) {
	if a.refusal == nil {
		a.refusal = fmt.Errorf(format, args...)
	}
}

func (a *analysis) newSite(t *table) *site {
	a.sites = append(a.sites, &site{table: t})
	return a.sites[len(a.sites)-1]
}

func (s *Schema) parse(sql SQL, batch *Batch) (*analysis, error) {
	a := &analysis{schema: s, batch: batch, markers: map[int]Key{}, seen: map[ast.Node]bool{}}
	table := ""
	if batch != nil {
		table = rowsTable[1:]
	}
	tree, places, err := syntax.ParseCut(sql.Parts, sql.Names, table)
	if err != nil {
		return nil, fmt.Errorf("the router cannot read it: %s", strings.TrimSpace(err.Error()))
	}
	a.tree = tree
	for offset, i := range places {
		a.markers[offset] = Key{Name: sql.Names[i], Arg: i}
	}
	if len(syntax.All[*ast.WithClause](a.tree)) > 0 {
		return nil, errors.New("the router does not follow WITH; write a derived table")
	}
	if slices.ContainsFunc(syntax.All[*ast.VariableExpr](a.tree), func(v *ast.VariableExpr) bool { return !v.IsSystem }) {
		return nil, errors.New("each shard has its own @variables; select the value, and use it as a :name")
	}
	return a, nil
}

// keys returns nil unless all the values are placeholders or constants.
func (a *analysis) keys(values []ast.ExprNode, lists bool) []Key {
	var keys []Key
	for _, value := range values {
		switch e := syntax.Bare(value).(type) {
		case *syntax.Marker:
			key, ok := a.markers[e.Offset]
			if key.list = lists; !ok {
				return nil
			}
			keys = append(keys, key)
		case ast.ValueExpr:
			switch constant := e.GetValue().(type) {
			case int64:
				keys = append(keys, Key{Constant: int(constant)})
			case uint64:
				keys = append(keys, Key{Constant: int(constant)})
			case string:
				keys = append(keys, Key{Constant: constant})
			default:
				return nil
			}
		default:
			return nil
		}
	}
	return keys
}

// together reports whether the keys always lie on one shard.
func (a *analysis) together(keys []Key) bool {
	return a.batch.holdsAll(keys) ||
		!slices.ContainsFunc(keys, func(k Key) bool { return k.list || k.Batch || k.Name != keys[0].Name || k.Constant != keys[0].Constant })
}

// Route says how a statement runs, or why it cannot. The batch is nil outside one.
func (s *Schema) Route(sql SQL, batch *Batch) (*Route, error) {
	a, err := s.parse(sql, batch)
	if err != nil {
		return nil, err
	}
	r := &Route{Writes: true}
	switch statement := a.tree.(type) {
	case *ast.SelectStmt, *ast.SetOprStmt:
		q := a.query(nil, statement)
		r = &Route{Obstacle: cmp.Or(q.obstacle, q.unordered), Merge: q.merge}
	case *ast.InsertStmt:
		r.Obstacle = a.insertion(statement)
		r.Numbered = a.numbered
	case *ast.UpdateStmt:
		r.Obstacle = a.update(statement)
	case *ast.DeleteStmt:
		r.Obstacle = a.deletion(statement)
	default:
		return nil, errors.New("the router takes only SELECT, INSERT, REPLACE, UPDATE and DELETE, and a CALL in a batch")
	}
	return r, a.finish(r)
}

// finish decides a route's reach.
func (a *analysis) finish(r *Route) error {
	if slices.ContainsFunc(syntax.All[*ast.TableSource](a.tree), func(source *ast.TableSource) bool { return !a.seen[source] }) {
		a.refuse("it reads a table in a place where the router does not look; move that subquery to a step of its own")
	}
	r.Locks = r.Writes || a.locks
	r.Follows = slices.ContainsFunc(syntax.All[*ast.FuncCallExpr](a.tree), func(f *ast.FuncCallExpr) bool {
		return len(f.Args) == 0 && slices.Contains([]string{ast.LastInsertId, ast.RowCount, ast.FoundRows}, f.FnName.L)
	})
	partitioned := loose(a.sites, nil)
	copied := slices.IndexFunc(a.written, (*table).replicated)
	switch {
	case copied >= 0 && partitioned != nil:
		a.refuse("every shard must write the same to the replicated table %s, but each has other rows of %s; read them in a step before", a.written[copied].name, partitioned.name)
	case copied >= 0:
		if why := unrepeatable(a.tree); why != "" {
			a.refuse("%s would give each shard's copy of %s another value; compute it under let", why, a.written[copied].name)
		}
		*r = Route{Reach: Everywhere, Writes: true, Locks: true}
	case partitioned == nil && r.Locks && a.replicated:
		r.Reach = Leader
	case partitioned == nil:
		r.Reach = Anywhere
	default:
		if r.Keys = a.pinningKeys(); r.Keys == nil {
			r.Reach = Scattered
		}
		if r.Obstacle != "" && (r.Keys == nil || !a.together(r.Keys)) {
			a.refuse("it may run on several shards, where %s. It would go to one shard if it gave every partition column the same value, as in WHERE column = :name", r.Obstacle)
		}
	}
	r.InBatch = r.Reach == Anywhere || r.Reach == Keyed && a.batch.holdsAll(r.Keys)
	return a.refusal
}

// pinningKeys returns keys that confine all the statement's partitioned rows, or nil.
func (a *analysis) pinningKeys() []Key {
	var keys []Key
	confined := map[*site]bool{}
	for _, narrowOnly := range []bool{true, false} {
		for _, s := range a.sites {
			if s.keys != nil && !confined[s] && (!narrowOnly || a.together(s.keys)) {
				keys = append(keys, s.keys...)
				s.confine(confined)
			}
		}
	}
	if loose(a.sites, confined) != nil {
		return nil
	}
	return keys
}

package routing

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/mysql"

	"github.com/contend-lab/contend/scenarios/document"
	"github.com/contend-lab/contend/scenarios/internal/syntax"
)

// Schema is the tables, and how each lies on the shards. The zero value has none.
type Schema struct {
	tables []*table
	// kind is that of every partition column.
	kind kind
}

// kind is what the router knows of a column's values.
type kind int

const (
	opaque kind = iota
	whole
	text
	// sortable values, like whole ones, sort in Go as they do on the server.
	sortable
)

type table struct {
	name    string
	columns []*column
	// key is the partition column, if any.
	key *column
	// byBatch means that a row lies on the shard of the batch that wrote it.
	byBatch    bool
	references []*ast.Constraint
}

type column struct {
	name            string
	table           *table
	kind            kind
	unique, counter bool
}

// replicated reports whether every shard has all the rows.
func (t *table) replicated() bool { return t.key == nil && !t.byBatch }

func (t *table) column(name string) *column {
	if i := slices.IndexFunc(t.columns, func(c *column) bool { return strings.EqualFold(c.name, name) }); i >= 0 {
		return t.columns[i]
	}
	return nil
}

func (s *Schema) table(name string) *table {
	if i := slices.IndexFunc(s.tables, func(t *table) bool { return t.name == name }); i >= 0 {
		return s.tables[i]
	}
	return nil
}

// Add takes in a table that is partitioned by a column or, with none, replicated.
func (s *Schema) Add(name, ddl, by string) error {
	statement, err := syntax.Parse(parser.New(), ddl)
	if err != nil {
		return fmt.Errorf("the router cannot read the table's ddl (%w); keep one CREATE TABLE there, and move the rest to setup", err)
	}
	create, ok := statement.(*ast.CreateTableStmt)
	if !ok || len(create.Cols) == 0 || create.Select != nil {
		return errors.New("the router needs the table's ddl to be a CREATE TABLE that lists its columns")
	}
	t := readTable(name, create)
	s.tables = append(s.tables, t)
	if by == "" {
		return nil
	}
	switch t.key = t.column(by); {
	case t.key == nil:
		var names []string
		for _, c := range t.columns {
			names = append(names, c.name)
		}
		return fmt.Errorf("the table has no column %q; %s", by, document.Suggest(by, names))
	case t.key.kind != whole && t.key.kind != text:
		return fmt.Errorf("%s is neither an integer nor a CHAR, VARCHAR or BINARY; partition by such a column", by)
	case s.kind != opaque && s.kind != t.key.kind:
		return errors.New("equal keys must share a shard, so the partition columns must be all integers or all text")
	}
	s.kind = t.key.kind
	return nil
}

// PlaceByBatch makes a table that was added as replicated one in which each
// batch keeps its rows, and sees only those, on its own shard.
func (s *Schema) PlaceByBatch(name string) { s.table(name).byBatch = true }

func readTable(name string, create *ast.CreateTableStmt) *table {
	t := &table{name: name}
	for _, definition := range create.Cols {
		c := &column{name: definition.Name.Name.O, table: t}
		if definition.Tp != nil {
			c.kind = kindOf(definition.Tp.GetType())
		}
		for _, option := range definition.Options {
			c.unique = c.unique || option.Tp == ast.ColumnOptionPrimaryKey || option.Tp == ast.ColumnOptionUniqKey
			c.counter = c.counter || option.Tp == ast.ColumnOptionAutoIncrement
		}
		t.columns = append(t.columns, c)
	}
	for _, constraint := range create.Constraints {
		switch constraint.Tp {
		case ast.ConstraintForeignKey:
			t.references = append(t.references, constraint)
		case ast.ConstraintPrimaryKey, ast.ConstraintUniq, ast.ConstraintUniqKey, ast.ConstraintUniqIndex:
			if c := t.part(constraint.Keys[0]); c != nil && len(constraint.Keys) == 1 {
				c.unique = true
			}
		}
	}
	return t
}

// part is the column of one part of an index, or nil for an expression.
func (t *table) part(part *ast.IndexPartSpecification) *column {
	if part.Column == nil {
		return nil
	}
	return t.column(part.Column.Name.O)
}

func kindOf(dataType byte) kind {
	switch dataType {
	case mysql.TypeVarchar, mysql.TypeString:
		return text
	case mysql.TypeNewDecimal, mysql.TypeFloat, mysql.TypeDouble, mysql.TypeDate, mysql.TypeDatetime, mysql.TypeTimestamp:
		return sortable
	}
	if mysql.IsIntegerType(dataType) {
		return whole
	}
	return opaque
}

// CheckReferences refuses a foreign key of the table whose parent may lie on
// another shard. Call it when all tables are in.
func (s *Schema) CheckReferences(name string) error {
	child := s.table(name)
	for _, reference := range child.references {
		parent := s.table(reference.Refer.Table.Name.O)
		// Rows that one batch writes lie together.
		if parent == nil || parent.replicated() || parent.byBatch && !child.replicated() {
			continue
		}
		together := false
		for i, part := range reference.Refer.IndexPartSpecifications {
			together = together || child.key != nil && i < len(reference.Keys) && child.part(reference.Keys[i]) == child.key && parent.part(part) == parent.key
		}
		if !together {
			return fmt.Errorf("its foreign key may point to a row of %s on another shard; partition both tables by the columns of that key, or remove it", parent.name)
		}
	}
	return nil
}

// Counts reports whether a table's partition column is AUTO_INCREMENT.
func (s *Schema) Counts(name string) bool { return s.table(name).key.counter }

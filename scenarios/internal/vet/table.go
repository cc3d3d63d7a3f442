package vet

import (
	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/mysql"

	"github.com/contend-lab/contend/scenarios/internal/syntax"
)

// Table is what a scenario says of a table.
type Table struct {
	// DDL is empty for one that only the setup makes.
	DDL       string
	Triggered bool
}

// shape is a table as far as its ddl can be read. Names are in lower case.
type shape struct {
	columns []string
	// derived columns may change with any other, and counter is the AUTO_INCREMENT one.
	derived []string
	counter string
	// unique lists the columns of each unique key, with "" for an expression.
	unique [][]string
	// decimals is how many each integer or DECIMAL column keeps.
	decimals map[string]int
}

func readShape(ddl string) (t shape) {
	tree, _ := syntax.Parse(parser.New(), ddl)
	create, ok := tree.(*ast.CreateTableStmt)
	if !ok {
		return t
	}
	t.decimals = map[string]int{}
	for _, column := range create.Cols {
		name := column.Name.Name.L
		t.columns = append(t.columns, name)
		if tp := column.Tp; tp != nil && (mysql.IsIntegerType(tp.GetType()) || tp.GetType() == mysql.TypeNewDecimal) {
			t.decimals[name] = max(tp.GetDecimal(), 0)
		}
		for _, option := range column.Options {
			switch option.Tp {
			case ast.ColumnOptionPrimaryKey, ast.ColumnOptionUniqKey:
				t.unique = append(t.unique, []string{name})
			case ast.ColumnOptionGenerated, ast.ColumnOptionOnUpdate:
				t.derived = append(t.derived, name)
			case ast.ColumnOptionAutoIncrement:
				t.counter = name
			}
		}
	}
	for _, constraint := range create.Constraints {
		switch constraint.Tp {
		case ast.ConstraintPrimaryKey, ast.ConstraintUniq, ast.ConstraintUniqKey, ast.ConstraintUniqIndex:
			key := make([]string, len(constraint.Keys))
			for i, part := range constraint.Keys {
				if part.Column != nil {
					key[i] = part.Column.Name.L
				}
			}
			t.unique = append(t.unique, key)
		}
	}
	return t
}

package draft

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/contend-lab/contend/scenarios/internal/syntax"
)

// relation is a table as the draft understands it.
type relation struct {
	*Table
	// kept is the elements that the draft's DDL has.
	kept    []tokens
	columns []*column
	// uniques holds the primary key first, if there is one.
	uniques, indexes [][]*column
	links            []*link
	// referrers are the links that lead here.
	referrers []*link
	notes     []string

	// param names its number of rows, and sizes gives that number.
	param string
	sizes [2]int64
	// leastRows is the highest row that the job names.
	leastRows int64
	// limits bound its rows: each is a set of axes that must tell them all apart.
	limits [][]*axis
}

func (r *relation) column(name string) *column {
	if i := slices.IndexFunc(r.columns, func(c *column) bool { return strings.EqualFold(c.name, name) }); i >= 0 {
		return r.columns[i]
	}
	return nil
}

func (r *relation) scope() scope { return scope{{r.Name, r}} }

func (r *relation) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(r.notes, text) {
		r.notes = append(r.notes, text)
	}
}

// key returns columns that identify a row, or nil.
func (r *relation) key() []*column {
	for _, key := range r.uniques {
		if !slices.ContainsFunc(key, func(c *column) bool { return c.nullable || c.partial }) {
			return key
		}
	}
	return nil
}

// link is a foreign key.
type link struct {
	child, parent *relation
	columns, onto []*column
	deleteRule    ast.ReferOptionType
	// axis chooses a row's parent.
	axis *axis
	// rival is another parent in which the same value must exist.
	rival *relation
	// spares means that no child has a parent which the job will delete.
	spares bool
}

// parseElement parses a column or a constraint. Where the parser does not know
// an attribute, as with INVISIBLE, it reads what comes before.
func (d *drafter) parseElement(e tokens) *ast.CreateTableStmt {
	// Character sets are of no use here, and the parser knows few.
	plain := e.without(func(i int) int {
		switch {
		case i == 0:
		case e[i].is("CHARACTER") && e.at(i+1).is("SET"):
			return 3
		case e[i].is("COLLATE", "CHARSET") && i > 1:
			return 2
		case e[i].text[0] == '_' && e.at(i+1).isString():
			return 1
		}
		return 0
	})
	if isColumn(e) {
		plain[0].text = quoteName(plain[0].name())
		if fixedValue(plain.at(1).text) != "" || plain.at(1).is("UUID", "INET4", "INET6") {
			plain[1].text = "TEXT"
		}
	}
	for n := len(plain); n > 1; n-- {
		statement, _ := syntax.Parse(d.parser, "CREATE TABLE t ("+plain[:n].String()+")")
		if create, ok := statement.(*ast.CreateTableStmt); ok && len(create.Cols)+len(create.Constraints) == 1 {
			return create
		}
	}
	return nil
}

func (d *drafter) readColumns(r *relation) error {
	computed := map[*column]ast.ExprNode{}
	for _, e := range r.elements {
		if !isColumn(e) {
			continue
		}
		create := d.parseElement(e)
		if create == nil || len(create.Cols) == 0 {
			return fmt.Errorf("table %s: cannot read the column %s; check its definition", r.Name, e[0].text)
		}
		c := d.newColumn(r, create.Cols[0], e[1].text)
		c.generated = e.find("AS") > 0
		r.columns = append(r.columns, c)
		for _, option := range create.Cols[0].Options {
			if option.Tp == ast.ColumnOptionGenerated {
				computed[c] = option.Expr
			}
		}
		c.options = create.Cols[0].Options
	}
	if len(r.columns) == 0 {
		return fmt.Errorf("table %s has no columns", r.Name)
	}
	for _, c := range r.columns {
		if formula := computed[c]; formula != nil {
			c.computeFrom(formula)
		}
	}
	return nil
}

// readKeys takes the keys that a table declares, in its columns or after them.
func (d *drafter) readKeys(r *relation) {
	for _, c := range r.columns {
		alone := []*ast.IndexPartSpecification{{Column: &ast.ColumnName{Name: ast.NewCIStr(c.name)}}}
		for _, option := range c.options {
			switch option.Tp {
			case ast.ColumnOptionPrimaryKey:
				r.addKey(&ast.Constraint{Tp: ast.ConstraintPrimaryKey, Keys: alone})
			case ast.ColumnOptionUniqKey:
				r.addKey(&ast.Constraint{Tp: ast.ConstraintUniq, Keys: alone})
			}
		}
	}
	for _, e := range r.elements {
		if k := d.constraint(e); k != nil {
			r.addKey(k)
		}
	}
}

func (d *drafter) constraint(e tokens) *ast.Constraint {
	if isColumn(e) {
		return nil
	}
	if create := d.parseElement(e); create != nil && len(create.Constraints) == 1 {
		return create.Constraints[0]
	}
	return nil
}

func (r *relation) addKey(k *ast.Constraint) {
	columns := r.columnsOf(k.Keys)
	if len(columns) == 0 {
		return
	}
	switch k.Tp {
	case ast.ConstraintPrimaryKey:
		r.uniques = slices.Insert(r.uniques, 0, columns)
		for _, c := range columns {
			c.nullable = false
		}
	case ast.ConstraintUniq, ast.ConstraintUniqKey, ast.ConstraintUniqIndex:
		r.uniques = append(r.uniques, columns)
	case ast.ConstraintKey, ast.ConstraintIndex:
		r.indexes = append(r.indexes, columns)
		return
	default:
		return
	}
	for _, part := range k.Keys {
		if part.Column != nil && part.Length > 0 {
			r.column(part.Column.Name.O).shorten(part.Length)
		}
	}
}

// columnsOf returns the columns of an index, with those of an expression in its
// place. It returns nil if one is missing.
func (r *relation) columnsOf(parts []*ast.IndexPartSpecification) []*column {
	var columns []*column
	for _, part := range parts {
		if part.Column == nil {
			for _, c := range r.scope().columnsIn(part.Expr) {
				c.partial = true
				columns = append(columns, c)
			}
		} else if c := r.column(part.Column.Name.O); c != nil {
			columns = append(columns, c)
		} else {
			return nil
		}
	}
	return columns
}

// readLinks takes the foreign keys, and leaves out those that lead outside the draft.
func (d *drafter) readLinks(r *relation) {
	for _, e := range r.elements {
		at := e.find("REFERENCES")
		if at < 0 {
			r.kept = append(r.kept, e)
			continue
		}
		e = slices.Concat(e[:at], d.unqualify(slices.Clone(e[at:])))
		l := &link{child: r}
		var refer *ast.ReferenceDef
		if k := d.constraint(e); k != nil {
			l.columns, refer = r.columnsOf(k.Keys), k.Refer
		} else if c := r.column(e[0].name()); c != nil {
			l.columns = []*column{c}
			for _, option := range c.options {
				refer = cmp.Or(option.Refer, refer)
			}
		}
		if database, name, _ := e.qualified(at + 1); refer != nil && database == "" {
			l.parent, l.deleteRule = d.relation(name), refer.OnDelete.ReferOpt
		}
		if l.parent != nil {
			if l.onto = l.parent.columnsOf(refer.IndexPartSpecifications); len(refer.IndexPartSpecifications) == 0 {
				l.onto = l.parent.key()
			}
		}
		if len(l.onto) > 0 && len(l.onto) == len(l.columns) {
			r.links, l.parent.referrers = append(r.links, l), append(l.parent.referrers, l)
			r.kept = append(r.kept, e)
			continue
		}
		_, name, _ := e.qualified(at + 1)
		r.note("Left out: a foreign key to %s, which is outside this database.", name)
		if isColumn(e) {
			r.kept = append(r.kept, e[:at])
		}
	}
}

// readChecks narrows the columns to what the CHECKs allow, and leaves out those
// that cannot be met in that way.
func (d *drafter) readChecks(r *relation) {
	meet := func(e tokens) bool {
		k := d.constraint(e)
		if k == nil || k.Expr == nil {
			return false
		}
		n := d.newNarrowing(r.scope())
		if !n.require(k.Expr, true) {
			return false
		}
		for c, domain := range n.domains {
			c.domain = domain
		}
		return true
	}
	r.kept = slices.DeleteFunc(r.kept, func(e tokens) bool {
		if isColumn(e) || e.find("CHECK") < 0 || meet(e) {
			return false
		}
		r.note("Left out, as no generator was found to meet it: %s", e)
		return true
	})
	if listed := r.listedValues(); listed != nil && !meet(listed) {
		r.options = r.options[:max(0, r.options.find("PARTITION"))]
		r.note("Left out, as no generator was found to fill them: the LIST partitions.")
	}
}

// blocksDeletes reports whether a foreign key may refuse to let a row go.
// Cascades that come round in a circle count, as they may run past the server's depth.
func (r *relation) blocksDeletes(through ...*relation) bool {
	return slices.Contains(through, r) || slices.ContainsFunc(r.referrers, func(l *link) bool {
		if l.deleteRule == ast.ReferOptionCascade {
			return l.child.blocksDeletes(append(slices.Clip(through), r)...)
		}
		return l.deleteRule != ast.ReferOptionSetNull
	})
}

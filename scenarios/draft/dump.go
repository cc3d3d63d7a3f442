package draft

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/contend-lab/contend/scenarios/document"
)

// dump is the databases of a file of SQL, as far as it has been read.
type dump struct {
	sources []*Source
	current string
}

// maxStatementTokens bounds what is kept of a statement. The widest table is far below it.
const maxStatementTokens = 1 << 20

// ReadDump reads mysqldump's output, or a schema written by hand. Rows are
// counted and not kept. If the file has several databases, one must be named.
func ReadDump(file string, r io.Reader, database string) (*Source, error) {
	text := bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), 1<<16)
	if magic, _ := text.Peek(2); string(magic) == "\x1f\x8b" {
		return nil, document.Place{File: file}.Errorf("is compressed; use `zcat FILE | contend init --schema -`")
	}
	l, d := newLexer(text), &dump{}
	for more := true; more; {
		var (
			statement tokens
			line      int
			rows      int64
		)
		statement, line, rows, more = readStatement(l)
		if err := cmp.Or(l.scanner.Err(), d.apply(statement, rows)); err != nil {
			return nil, document.Place{File: file, Line: cmp.Or(line, l.line)}.Errorf("%v", err)
		}
	}
	source, err := d.choose(database)
	if err != nil {
		return nil, document.Place{File: file}.Errorf("%v", err)
	}
	source.Origin = "a dump"
	source.Name = cmp.Or(source.Name, strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)))
	return source, nil
}

// readStatement returns a statement and its line. Of an INSERT it returns only
// what comes before the values, and the number of rows.
func readStatement(l *lexer) (statement tokens, line int, rows int64, more bool) {
	depth, inValues := 0, false
	for {
		t, ok := l.next()
		if t.text == "" {
			return statement, line, rows, ok
		}
		line = cmp.Or(line, l.line)
		switch {
		case !inValues && len(statement) < maxStatementTokens:
			statement = append(statement, t)
			inValues = t.is("VALUES", "VALUE") && statement[0].is("INSERT", "REPLACE")
		case t.text == "(":
			depth++
		case t.text == ")":
			if depth--; depth == 0 {
				rows++
			}
		}
	}
}

func (d *dump) source(database string) *Source {
	database = cmp.Or(database, d.current)
	i := slices.IndexFunc(d.sources, func(s *Source) bool { return s.Name == database })
	if i < 0 {
		i, d.sources = len(d.sources), append(d.sources, &Source{Name: database})
	}
	return d.sources[i]
}

func (s *Source) table(name string) *Table {
	if i := slices.IndexFunc(s.Tables, func(t *Table) bool { return strings.EqualFold(t.Name, name) }); i >= 0 {
		return s.Tables[i]
	}
	return nil
}

// tableAt returns the table that is named at i, if there is one, and what follows its name.
func (d *dump) tableAt(s tokens, i int) (*Table, tokens) {
	database, name, next := s.qualified(i)
	return d.source(database).table(name), s.from(next)
}

func (d *dump) drop(database, name string) {
	source := d.source(database)
	source.Tables = slices.DeleteFunc(source.Tables, func(t *Table) bool { return t.Name == name })
}

func (d *dump) apply(s tokens, rows int64) error {
	verb := s.at(0)
	object := s.find("TABLE", "INDEX", "VIEW", "TRIGGER", "PROCEDURE", "FUNCTION", "EVENT", "TEMPORARY")
	name := object + 1
	for s.at(name).is("IF", "NOT", "EXISTS") {
		name++
	}
	switch kind := s.at(object); {
	case verb.is("USE"):
		d.current = s.at(1).name()
	case verb.is("INSERT", "REPLACE"):
		if t, _ := d.tableAt(s, s.find("INTO")+1); t != nil {
			t.Rows += rows
		}
	case verb.is("DROP") && kind.is("TABLE"):
		for _, part := range s.from(name).split() {
			database, name, _ := part.qualified(0)
			d.drop(database, name)
		}
	case verb.is("CREATE") && kind.is("TABLE"):
		database, t, err := tableOf(s.from(name))
		if err != nil {
			return err
		}
		d.drop(database, t.Name)
		d.source(database).Tables = append(d.source(database).Tables, t)
	case verb.is("CREATE") && kind.is("INDEX"):
		if t, columns := d.tableAt(s, s.find("ON")+1); t != nil {
			t.add(slices.Concat(s[1:object+1], s[name:min(name+1, len(s))], columns[:columns.skip(0)]))
		}
	case verb.is("ALTER") && kind.is("TABLE"):
		if t, changes := d.tableAt(s, name); t != nil {
			return t.alter(changes)
		}
	case verb.is("CREATE") && kind.is("TRIGGER"):
		if source := d.source(""); !slices.Contains(source.Notes, TriggersNote) {
			source.Notes = append(source.Notes, TriggersNote)
		}
	}
	return nil
}

// TriggersNote is for a source that has triggers.
const TriggersNote = "The database has triggers, which are left out; add those that matter under setup."

func (d *dump) choose(database string) (*Source, error) {
	d.sources = slices.DeleteFunc(d.sources, func(s *Source) bool { return len(s.Tables) == 0 })
	var names []string
	for _, s := range d.sources {
		if len(d.sources) == 1 && (database == "" || s.Name == "") || database != "" && s.Name == database {
			return s, nil
		}
		names = append(names, s.Name)
	}
	switch {
	case len(names) == 0:
		return nil, errors.New("holds no CREATE TABLE statement; give the output of `mysqldump --no-data DATABASE`")
	case database == "":
		return nil, fmt.Errorf("holds several databases; name one of %s with --database", strings.Join(names, ", "))
	default:
		return nil, fmt.Errorf("has no database %q; %s", database, document.Suggest(database, names))
	}
}

package draft

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

const useServer = "load the file into a server and use --dsn, or give mysqldump's output"

// ParseTable reads what SHOW CREATE TABLE gives.
func ParseTable(ddl string) (*Table, error) {
	ts := lex(ddl)
	_, t, err := tableOf(ts.from(ts.find("TABLE") + 1))
	return t, err
}

// tableOf reads a CREATE TABLE statement from the table's name on.
func tableOf(s tokens) (database string, t *Table, err error) {
	database, name, body := s.qualified(0)
	t = &Table{Name: name, options: keptOptions(s.from(s.skip(body)))}
	unclosed := append(slices.Clip(s), token{}).skip(body) > len(s)
	if unclosed || len(s.inside(body)) == 0 || s.at(body+1).is("LIKE", "SELECT") || s.find("SELECT") >= 0 {
		return "", nil, fmt.Errorf("the table %q is not defined by a whole list of columns; %s", name, useServer)
	}
	for _, element := range s.inside(body).split() {
		t.add(element)
	}
	if !utf8.ValidString(t.ddl(t.elements)) {
		return "", nil, fmt.Errorf("the table %q is not UTF-8 text; dump it with --default-character-set=utf8mb4", name)
	}
	return database, t, nil
}

func isColumn(element tokens) bool {
	return !element.at(0).is("CONSTRAINT", "PRIMARY", "UNIQUE", "KEY", "INDEX", "FOREIGN", "CHECK", "FULLTEXT", "SPATIAL") &&
		(!element.at(0).is("PERIOD", "VECTOR") || !element.at(1).is("FOR", "KEY", "INDEX"))
}

// add takes a column, key or constraint, less what is private or would not run elsewhere.
func (t *Table) add(element tokens) {
	e := element
	end := 0 // of the parenthesis that the index is in
	e = e.without(func(i int) int {
		if i < end {
			return 0
		}
		end = e.skip(i)
		switch {
		case i == 0:
		case e[i].is("COMMENT") && e.at(i+1).isString(), e[i].is("SRID") && isColumn(e):
			return 2
		case e[i].is("DEFAULT"):
			stop := e.skip(i + 1)
			if e.at(stop).is("(") {
				stop = e.skip(stop)
			}
			// It names a sequence in the source database, which a trial must never advance.
			if slices.ContainsFunc(e[i:stop], func(t token) bool { return t.is("NEXTVAL") }) {
				end = stop
				return end - i
			}
		}
		return 0
	})
	for i := range e {
		// Servers in strict mode refuse the zero date.
		if e.at(i-1).is("DEFAULT") && strings.HasPrefix(e[i].text, "'0000-00-00") {
			e[i].text = strings.Replace(e[i].text, "0000-00-00", "2000-01-01", 1)
		}
	}
	// A column's CHECK becomes the table's, so that it can be left out alone.
	if at := e.find("CHECK"); at > 0 && isColumn(e) {
		start, stop := at, e.skip(at+1)
		if named := e.find("CONSTRAINT"); named > 0 && named < at {
			start = named
		}
		t.add(slices.Concat(e[:start], e[stop:]))
		e = e[start:stop]
	}
	if len(e) > 0 {
		t.elements = append(t.elements, e)
	}
}

// alter takes the changes with which exports add keys after the rows.
func (t *Table) alter(changes tokens) error {
	for _, change := range changes.split() {
		rest := change.from(1)
		if rest.at(0).is("COLUMN") {
			rest = rest[1:]
		}
		if at := rest.find("AFTER", "FIRST"); at > 0 {
			rest = rest[:at]
		}
		switch verb := change.at(0); {
		case verb.is("DISABLE", "ENABLE", "AUTO_INCREMENT", "COMMENT", "ENGINE", "ALGORITHM", "LOCK"):
		case verb.is("ADD") && !rest.at(0).is("(", "PARTITION"):
			t.add(rest)
		case verb.is("MODIFY"):
			i := slices.IndexFunc(t.elements, func(e tokens) bool { return strings.EqualFold(e[0].name(), rest.at(0).name()) })
			if i < 0 {
				return fmt.Errorf("the table %q has no column %q to modify", t.Name, rest.at(0).name())
			}
			after := slices.Clone(t.elements[i+1:])
			t.elements = t.elements[:i]
			t.add(rest)
			t.elements = append(t.elements, after...)
		default:
			return fmt.Errorf("ALTER TABLE with %s is not followed; %s", verb.text, useServer)
		}
	}
	return nil
}

// keptOptions keeps the table options that bear on speed. The others may hold a
// counter's value, a path, a password or the name of a table elsewhere.
func keptOptions(options tokens) tokens {
	var partitions, kept tokens
	if at := options.find("PARTITION"); at >= 0 {
		options, partitions = options[:at], keptPartitions(options[at:])
	}
	for i, option := range options {
		value := i + 1
		for options.at(value).is("SET", "=") {
			value++
		}
		if option.is("CHARSET", "CHARACTER", "COLLATE", "ROW_FORMAT", "KEY_BLOCK_SIZE") ||
			option.is("ENGINE") && options.at(value).is("InnoDB", "MyISAM", "MEMORY", "Aria") {
			kept = append(kept, options[i:min(value+1, len(options))]...)
		}
	}
	return append(kept, partitions...)
}

// keptPartitions opens the last range, so that every generated row has a partition.
func keptPartitions(p tokens) tokens {
	p = p.without(func(i int) int {
		switch {
		case p[i].is("DATA", "INDEX") && p.at(i+1).is("DIRECTORY"):
			return 1
		case !p[i].is("COMMENT", "DIRECTORY", "TABLESPACE", "CONNECTION", "ENGINE") || p.at(i+1).is(")", ","):
			return 0
		case p.at(i + 1).is("="):
			return 3
		}
		return 2
	})
	for i := len(p) - 1; i >= 0; i-- {
		if p[i].is("THAN") {
			if bounds := p.inside(i + 1); bounds != nil {
				open := strings.Join(slices.Repeat([]string{"MAXVALUE"}, len(bounds.split())), ", ")
				return slices.Concat(p[:i+2], lex(open), p[p.skip(i+1)-1:])
			}
			break
		}
	}
	return p
}

// listedValues returns the condition that LIST partitions put on a row, or nil.
func (t *Table) listedValues() tokens {
	at := t.options.find("LIST")
	if at < 0 {
		return nil
	}
	p := t.options[at:]
	var lists []string
	for i := range p {
		if p[i].is("IN") {
			lists = append(lists, p.inside(i+1).String())
		}
	}
	return lex(fmt.Sprintf("CHECK ((%s) IN (%s))", p.inside(p.find("(")), strings.Join(lists, ", ")))
}

// ddl writes the table with the given elements.
func (t *Table) ddl(elements []tokens) string {
	lines := make([]string, len(elements))
	for i, e := range elements {
		lines[i] = "  " + e.String()
	}
	return strings.TrimSpace(fmt.Sprintf("CREATE TABLE %s (\n%s\n) %s", quoteName(t.Name), strings.Join(lines, ",\n"), t.options))
}

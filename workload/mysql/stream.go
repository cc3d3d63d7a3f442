package mysql

import (
	"bytes"
	"cmp"
	"database/sql/driver"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	mysqldriver "github.com/go-sql-driver/mysql"

	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/scenarios/expression"
	"github.com/contend-lab/contend/workload"
)

// chunkBytes is how much text one statement loads. It stays under the smallest
// max_allowed_packet that servers ship with, for when rows go as INSERTs.
const chunkBytes = 3 << 20

// chunk is consecutive rows in LOAD DATA's default form: tabs, line ends and backslashes.
type chunk struct {
	first, rows int64
	text        []byte
}

// stream generates and stores a stretch.
func (l *loader) stream(c *conn, s stretch) error {
	t := s.table
	scope := l.plan.NewScope(l.plan.Spec.Seed)
	row := make([]scenarios.Value, len(t.fields))
	var k chunk
	for n := s.first; n <= s.last; {
		k = chunk{first: n, text: k.text[:0]}
		for ; n <= s.last && len(k.text) < chunkBytes; n++ {
			row[len(row)-1] = int(n)
			if err := l.plan.Row(t.Table, scope, n, row); err != nil {
				return err
			}
			if t.Keep != nil {
				if keep, err := t.Keep(n, row); err != nil {
					return err
				} else if !keep {
					continue
				}
			}
			k.text = t.appendRow(k.text, row)
			k.rows++
		}
		if k.rows > 0 {
			if err := l.store(c, t, k); err != nil {
				return err
			}
		}
		l.progress(n - k.first)
	}
	return nil
}

func (t *target) appendRow(out []byte, row []scenarios.Value) []byte {
	for i, v := range row {
		start := len(out)
		switch x := v.(type) {
		case nil:
			out = append(out, `\N`...)
		case int:
			out = strconv.AppendInt(out, int64(x), 10)
		case bool:
			out = append(out, '0')
			if x {
				out[start] = '1'
			}
		case []byte:
			out = append(out, x...)
		case string:
			out = append(out, x...)
		default:
			out = append(out, expression.Text(v)...)
		}
		switch cell := out[start:]; {
		case v == nil:
		case t.fields[i].hex:
			out = hex.AppendEncode(out[:start], slices.Clone(cell))
		case needsEscapes(cell):
			out = append(out[:start], strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`).Replace(string(cell))...)
		}
		out = append(out, '\t')
	}
	out[len(out)-1] = '\n'
	return out
}

// needsEscapes searches three times, which on long text is far quicker than bytes.ContainsAny.
func needsEscapes(cell []byte) bool {
	return bytes.IndexByte(cell, '\\') >= 0 || bytes.IndexByte(cell, '\t') >= 0 || bytes.IndexByte(cell, '\n') >= 0
}

// store loads a chunk. LOAD DATA LOCAL turns duplicates and bad values into
// warnings, so the count and the warnings are both checked.
func (l *loader) store(c *conn, t *target, k chunk) error {
	var result driver.Result
	var err error
	if !l.inserts.Load() {
		result, err = c.loadData(t, k)
		if err != nil && slices.Contains([]int{codeNotAllowed, codeLocalFilesOff, codeLocalFilesOffMariaDB}, classify(err).Code) {
			l.inserts.Store(true)
		}
	}
	if result == nil && l.inserts.Load() {
		result, err = c.insert(t, k)
	}
	problem := c.fail(err)
	if problem == nil {
		warnings, err := c.texts("SHOW WARNINGS LIMIT 1")
		if err != nil {
			return err
		}
		if stored, _ := result.RowsAffected(); len(warnings) > 0 {
			problem = &workload.ServerError{Message: warnings[0][2]}
		} else if stored != k.rows {
			problem = &workload.ServerError{Message: fmt.Sprintf("it stored %d of %d", stored, k.rows)}
		}
	}
	if workload.Is(problem, workload.Rejected) {
		return l.plan.Errorf([]string{"tables", t.Name, "columns"}, "the server does not take the rows from %d on as generated: %v; mend the expression or the column", k.first, problem)
	}
	return problem
}

func (c *conn) loadData(t *target, k chunk) (driver.Result, error) {
	name := fmt.Sprintf("contend-%p", c)
	mysqldriver.RegisterReaderHandler(name, func() io.Reader { return bytes.NewReader(k.text) })
	defer mysqldriver.DeregisterReaderHandler(name)
	var targets, conversions []string
	for i, f := range t.fields {
		if f.convert == "" {
			targets = append(targets, QuoteName(f.name))
			continue
		}
		variable := "@v" + strconv.Itoa(i)
		targets, conversions = append(targets, variable), append(conversions, QuoteName(f.name)+" = "+fmt.Sprintf(f.convert, variable))
	}
	sql := fmt.Sprintf("LOAD DATA LOCAL INFILE 'Reader::%s' INTO TABLE %s CHARACTER SET utf8mb4 FIELDS ESCAPED BY 0x5C (%s)", name, QuoteName(t.Name), strings.Join(targets, ", "))
	if len(conversions) > 0 {
		sql += " SET " + strings.Join(conversions, ", ")
	}
	return c.driver.Exec(sql, nil)
}

// insert sends the chunk's own text as values, so that both ways store the same.
func (c *conn) insert(t *target, k chunk) (driver.Result, error) {
	var names, marks []string
	for _, f := range t.fields {
		names, marks = append(names, QuoteName(f.name)), append(marks, fmt.Sprintf(cmp.Or(f.convert, "%s"), "?"))
	}
	unescape := strings.NewReplacer(`\\`, `\`, `\t`, "\t", `\n`, "\n")
	values := make([]driver.Value, 0, int(k.rows)*len(t.fields))
	for line := range strings.Lines(string(k.text)) {
		for cell := range strings.SplitSeq(strings.TrimSuffix(line, "\n"), "\t") {
			switch {
			case cell == `\N`:
				values = append(values, nil)
			case strings.Contains(cell, `\`):
				values = append(values, unescape.Replace(cell))
			default:
				values = append(values, cell)
			}
		}
	}
	rows := strings.Repeat(",("+strings.Join(marks, ",")+")", int(k.rows))
	return c.driver.Exec(fmt.Sprintf("INSERT INTO %s (%s) VALUES %s", QuoteName(t.Name), strings.Join(names, ", "), rows[1:]), values)
}

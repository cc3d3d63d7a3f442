package mysql

import (
	"bytes"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/scenarios/expression"
)

// chunkBytes is how much text one transaction loads.
const chunkBytes = 3 << 20

// chunk is consecutive rows in LOAD DATA's default form: tabs, line ends and backslashes.
type chunk struct {
	first, rows int64
	text        []byte
}

var (
	escape   = strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`)
	unescape = strings.NewReplacer(`\\`, `\`, `\t`, "\t", `\n`, "\n")
)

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
			for _, i := range t.stamps {
				if row[i] == nil {
					return l.plan.Errorf([]string{"tables", t.Name, "columns", t.Columns[i]}, "gives NULL in row %d, and the column is NOT NULL; give it a time, or leave it out for its default", n)
				}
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
			out = append(out[:start], escape.Replace(string(cell))...)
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

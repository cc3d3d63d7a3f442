package mysql

import (
	"database/sql/driver"
	"fmt"
	"strings"

	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/scenarios/expression"
)

// Spell returns a statement with its arguments written into it, for a script
// that stands alone, and those arguments as SQL literals.
func Spell(s *scenarios.Statement, args []scenarios.Value) (sql string, literals []string) {
	var text strings.Builder
	text.WriteString(s.Tag())
	for i, arg := range args {
		text.WriteString(s.Parts[i])
		var r renderer
		r.argument(arg)
		rest := r.text.String()
		for _, v := range r.values {
			var before string
			before, rest, _ = strings.Cut(rest, "?")
			literals = append(literals, Literal(v))
			text.WriteString(before + Literal(v))
		}
		text.WriteString(rest)
	}
	text.WriteString(s.Parts[len(args)])
	return text.String(), literals
}

// Literal writes one value as SQL that means the same in every SQL mode.
func Literal(v driver.Value) string {
	switch x := v.(type) {
	case string:
		if strings.ContainsAny(x, "\\\x00") {
			return fmt.Sprintf("_utf8mb4 x'%x'", x)
		}
		return "'" + strings.ReplaceAll(x, "'", "''") + "'"
	case []byte:
		return fmt.Sprintf("x'%x'", x)
	default:
		return expression.Text(v)
	}
}

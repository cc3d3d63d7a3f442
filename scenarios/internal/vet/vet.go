// Package vet decides whether a cure may regroup the runs of a statement: merge
// buffered writes, or claim a batch's keys in parts. It accepts only the forms
// for which that is known to change nothing.
package vet

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/contend-lab/contend/scenarios/internal/syntax"
)

// statement is a tree that knows the names of its placeholders.
type statement struct {
	tree   ast.StmtNode
	names  []string
	places map[int]int
}

func parse(parts, names []string, table string) (statement, error) {
	tree, places, err := syntax.ParseCut(parts, names, table)
	if err != nil {
		return statement{}, fmt.Errorf("contend cannot read it (%s); write it in a plainer form", strings.TrimSpace(err.Error()))
	}
	return statement{tree, names, places}, nil
}

// variable is the name of the placeholder that an expression is, or "".
func (s statement) variable(e ast.ExprNode) string {
	if marker, ok := syntax.Bare(e).(*syntax.Marker); ok {
		return s.names[s.places[marker.Offset]]
	}
	return ""
}

// variables lists the placeholders in a part of the tree.
func (s statement) variables(n ast.Node) []string {
	var names []string
	for _, marker := range syntax.All[*syntax.Marker](n) {
		names = append(names, s.variable(marker))
	}
	return names
}

func has[T ast.Node](n ast.Node) bool { return len(syntax.All[T](n)) > 0 }

// pureFunctions depend on their arguments alone. To list the others would let a stored function pass.
const pureFunctions = `if ifnull nullif coalesce isnull least greatest abs sign round truncate floor ceil ceiling mod pow power sqrt
	concat concat_ws lower lcase upper ucase trim ltrim rtrim left right mid substr substring substring_index length char_length
	lpad rpad repeat replace reverse locate instr field elt find_in_set regexp_like convert hex unhex md5 sha1 sha2 crc32
	uuid_to_bin bin_to_uuid inet_aton inet_ntoa date time timestamp date_add date_sub adddate subdate datediff timestampadd
	timestampdiff date_format str_to_date from_unixtime to_days last_day extract year quarter month week weekday day dayofmonth
	dayofweek hour minute second json_array json_object json_extract json_unquote json_contains json_length`

const clockFunctions = `now sysdate curdate curtime current_date current_time current_timestamp localtime localtimestamp
	utc_date utc_time utc_timestamp unix_timestamp`

// repeatable refuses what may differ between two runs on the same rows, the time aside where clock is set.
func repeatable(n ast.Node, clock bool) error {
	if has[*ast.VariableExpr](n) {
		return errors.New("an @variable belongs to one connection; use a :name")
	}
	allowed := append(strings.Fields(pureFunctions), ast.DateLiteral, ast.TimeLiteral, ast.TimestampLiteral)
	if clock {
		allowed = append(allowed, strings.Fields(clockFunctions)...)
	}
	for _, f := range syntax.All[*ast.FuncCallExpr](n) {
		if f.Schema.L != "" || !slices.Contains(allowed, f.FnName.L) {
			return fmt.Errorf("%s() is not known to give the same each time; do without it here", strings.ToUpper(f.FnName.O))
		}
	}
	return nil
}

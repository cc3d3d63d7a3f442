package expression

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/expr-lang/expr/parser"
)

// TextHint is the remedy for plain text where an expression is expected.
const TextHint = `text needs quotes inside YAML's own, as in "'active'"`

// habit is a way of writing that comes from SQL or from a scenario's other values.
type habit struct{ pattern, replacement, advice string }

func habits() []habit {
	return []habit{
		{`(?i)\bis\s+not\s+(null|nil)\b`, "!= nil", "NULL is nil here"},
		{`(?i)\bis\s+(null|nil)\b`, "== nil", "NULL is nil here"},
		{`(?i)\bnull\b`, "nil", "NULL is nil here"},
		{`<>`, "!=", "not equal is !="},
		{`=`, "==", "compare with =="},
		{`\bAND\b`, "and", "operators are in lower case"},
		{`\bOR\b`, "or", "operators are in lower case"},
		{`\bNOT\b`, "not", "operators are in lower case"},
		{`\b(?:IN|in)\s*\(([^()]*,[^()]*)\)`, "in [$1]", "a list stands in square brackets"},
		{`\B:([A-Za-z_]\w*)`, "$1", "a name takes a colon only in SQL"},
		{`\b(\d+(?:\.\d+)?) ?(?:[nuµm]?s|[mhd]|[kKMGT]i?B)\b`, "$1", "a number has no unit here (only keys such as sleep take one)"},
	}
}

// syntaxHint is the remedy for a source that does not parse. It blames a habit
// only if the source parses without it.
func syntaxHint(source string) string {
	var advice []string
	mended := source
	// Quoted text and the operators that end in = are passed over.
	const sound = `"[^"]*"|'[^']*'|[=!<>]=`
	isSound := regexp.MustCompile(`^(?:` + sound + `)$`).MatchString
	for _, h := range habits() {
		own := regexp.MustCompile(h.pattern)
		next := regexp.MustCompile(sound+`|`+h.pattern).ReplaceAllStringFunc(mended, func(found string) string {
			if isSound(found) {
				return found
			}
			return own.ReplaceAllString(found, h.replacement)
		})
		if next != mended {
			mended, advice = next, append(advice, h.advice)
		}
	}
	if _, err := parser.Parse(mended); err == nil {
		return fmt.Sprintf("%s: write `%s`", strings.Join(slices.Compact(advice), ", and "), mended)
	}
	if strings.Count(source, "(") != strings.Count(source, ")") || strings.Count(source, "[") != strings.Count(source, "]") {
		return "close each bracket that it opens"
	}
	if regexp.MustCompile(`\w\(|[=<>!]=|&&|\|\||\s[-+*/<>](\s|$)`).MatchString(source) {
		return "look for a missing value, operator or comma"
	}
	return TextHint
}

// NameHint is the remedy for an unknown name that is another language's constant, or else empty.
func NameHint(name string) string {
	switch lower := strings.ToLower(name); lower {
	case "null", "none", "nil":
		return "write nil"
	case "true", "false":
		return "write " + lower
	}
	return ""
}

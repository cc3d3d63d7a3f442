package draft

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
)

// The SQL parser takes one whole statement and gives back no text as it was
// written. Tokens serve for what it cannot do: cutting a dump of any size into
// statements, and leaving clauses out of SQL that is otherwise kept as it stands.

// token is a word, a quoted string or name, or one other character.
type token struct {
	text string
	// spaced means that blanks or a comment came before it.
	spaced bool
}

func (t token) is(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(t.text, word) })
}

func (t token) isString() bool {
	return strings.HasPrefix(t.text, "'") || strings.HasPrefix(t.text, `"`)
}

// name returns an identifier without its quotes.
func (t token) name() string {
	if len(t.text) > 1 && t.text[0] == '`' {
		return strings.ReplaceAll(t.text[1:len(t.text)-1], "``", "`")
	}
	return t.text
}

func quoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

type tokens []token

// at returns the empty token outside the list.
func (ts tokens) at(i int) token {
	if i < 0 || i >= len(ts) {
		return token{}
	}
	return ts[i]
}

func (ts tokens) from(i int) tokens { return ts[min(i, len(ts)):] }

func (ts tokens) String() string {
	var out strings.Builder
	for i, t := range ts {
		if t.spaced && i > 0 {
			out.WriteByte(' ')
		}
		out.WriteString(t.text)
	}
	return out.String()
}

// skip returns the index after token i or, if that opens a parenthesis, after its end.
func (ts tokens) skip(i int) int {
	for depth := 0; i < len(ts); i++ {
		switch ts[i].text {
		case "(":
			depth++
		case ")":
			depth--
		}
		if depth <= 0 {
			return i + 1
		}
	}
	return len(ts)
}

// inside returns what stands between the parenthesis at i and its end.
func (ts tokens) inside(i int) tokens {
	if !ts.at(i).is("(") {
		return nil
	}
	return ts[i+1 : max(i+1, ts.skip(i)-1)]
}

// find returns the index of the first of the words outside parentheses, or -1.
func (ts tokens) find(words ...string) int {
	for i := 0; i < len(ts); i = ts.skip(i) {
		if ts[i].is(words...) {
			return i
		}
	}
	return -1
}

// split cuts at the commas outside parentheses.
func (ts tokens) split() []tokens {
	var parts []tokens
	for i := ts.find(","); i >= 0; i = ts.find(",") {
		parts, ts = append(parts, ts[:i:i]), ts[i+1:]
	}
	return append(parts, ts)
}

// without leaves out, at each index, as many tokens as drop says.
func (ts tokens) without(drop func(i int) int) tokens {
	var kept tokens
	for i := 0; i < len(ts); {
		n := drop(i)
		if n == 0 {
			kept, n = append(kept, ts[i]), 1
		}
		i += n
	}
	return kept
}

// qualified reads `name` or `database`.`name` at i, and returns the index after it.
func (ts tokens) qualified(i int) (database, name string, next int) {
	if ts.at(i + 1).is(".") {
		return ts.at(i).name(), ts.at(i + 2).name(), i + 3
	}
	return "", ts.at(i).name(), i + 1
}

// maxToken is the largest value that a server takes, written out in hexadecimal.
const maxToken = 1<<31 - 1

// lexer reads SQL as the mysql client does. Comments are left out, except that
// the content of a versioned one is kept.
type lexer struct {
	scanner   *bufio.Scanner
	delimiter []byte
	line      int
	// begun is set inside a statement, and versioned inside a versioned comment.
	begun, versioned bool
}

func newLexer(r io.Reader) *lexer {
	l := &lexer{scanner: bufio.NewScanner(r), delimiter: []byte(";"), line: 1}
	l.scanner.Buffer(make([]byte, 4096), maxToken)
	l.scanner.Split(l.cut)
	return l
}

// lex returns the tokens of the first statement in the text.
func lex(text string) tokens {
	l := newLexer(strings.NewReader(text))
	var ts tokens
	for t, ok := l.next(); ok && t.text != ""; t, ok = l.next() {
		ts = append(ts, t)
	}
	return ts
}

// next returns a token, or the empty one at a statement's end.
func (l *lexer) next() (t token, ok bool) {
	for l.scanner.Scan() {
		piece := l.scanner.Bytes()
		l.line += lineEnds(piece)
		switch {
		case bytes.Equal(piece, l.delimiter):
			l.begun = false
			return token{}, true
		case !l.begun && isDelimiterCommand(piece):
			if fields := bytes.Fields(piece); len(fields) > 1 {
				l.delimiter = bytes.Clone(fields[1])
			}
		case opensVersioned(piece) > 0:
			l.versioned, t.spaced = true, true
		case string(piece) == "*/":
			l.versioned, t.spaced = false, true
		case piece[0] <= ' ' || string(piece) == noBreakSpace || opensLineComment(piece) || bytes.HasPrefix(piece, []byte("/*")):
			t.spaced = true
		default:
			l.begun, t.text = true, string(piece)
			return t, true
		}
	}
	return token{}, false
}

// noBreakSpace comes with SQL that was copied from a web page. As part of a word it would hide a table.
const noBreakSpace = "\u00a0"

// lineEnds counts LF, CRLF and CR alike.
func lineEnds(piece []byte) int {
	n := bytes.Count(piece, []byte("\n"))
	if returns := bytes.Count(piece, []byte("\r")); returns > 0 {
		n += returns - bytes.Count(piece, []byte("\r\n"))
	}
	return n
}

func isDelimiterCommand(data []byte) bool {
	const word = "delimiter"
	return len(data) > len(word) && data[len(word)] <= ' ' && bytes.EqualFold(data[:len(word)], []byte(word))
}

func opensLineComment(data []byte) bool {
	return data[0] == '#' || bytes.HasPrefix(data, []byte("--")) && (len(data) == 2 || data[2] <= ' ')
}

// opensVersioned returns the length of an opening such as /*!50100, or 0. Six
// digits are a version of MariaDB, and what follows is not for every server.
func opensVersioned(data []byte) int {
	rest, ok := bytes.CutPrefix(data, []byte("/*!"))
	digits := len(rest) - len(bytes.TrimLeft(rest, "0123456789"))
	if !ok || digits > 5 {
		return 0
	}
	return len("/*!") + digits
}

func isWordByte(b byte) bool {
	return b >= 0x80 || b == '_' || b == '$' || '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z'
}

var errUnclosed = errors.New("a quote or a comment is never closed; is the file cut short?")

// cut is a bufio.SplitFunc.
func (l *lexer) cut(data []byte, atEOF bool) (int, []byte, error) {
	// A piece is sure only if enough follows it to tell that it has ended.
	margin := 16 + len(l.delimiter)
	if len(data) == 0 {
		return 0, nil, nil
	}
	n := l.measure(data)
	switch {
	case !atEOF && (n < 0 || len(data)-n < margin):
		return 0, nil, nil
	case n < 0:
		return 0, nil, errUnclosed
	}
	return n, data[:n], nil
}

// measure returns the length of the first piece, or -1 if it has no end.
func (l *lexer) measure(data []byte) int {
	first := data[0]
	switch {
	case bytes.HasPrefix(data, l.delimiter):
		return len(l.delimiter)
	case first == '\'' || first == '"' || first == '`':
		for i := 1; i < len(data); i++ {
			if data[i] == '\\' && first != '`' || data[i] == first && i+1 < len(data) && data[i+1] == first {
				i++
			} else if data[i] == first {
				return i + 1
			}
		}
		return -1
	case opensLineComment(data) || !l.begun && isDelimiterCommand(data):
		if end := bytes.IndexAny(data, "\r\n"); end >= 0 {
			return end
		}
		return len(data)
	case bytes.HasPrefix(data, []byte("\r\n")), bytes.HasPrefix(data, []byte(noBreakSpace)):
		return 2
	case opensVersioned(data) > 0:
		return opensVersioned(data)
	case l.versioned && bytes.HasPrefix(data, []byte("*/")):
		return 2
	case bytes.HasPrefix(data, []byte("/*")):
		if end := bytes.Index(data[2:], []byte("*/")); end >= 0 {
			return end + 4
		}
		return -1
	}
	n := 1
	for isWordByte(first) && n < len(data) && isWordByte(data[n]) && !bytes.HasPrefix(data[n:], l.delimiter) && !bytes.HasPrefix(data[n:], []byte(noBreakSpace)) {
		n++
	}
	return n
}

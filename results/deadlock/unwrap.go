package deadlock

import (
	"bytes"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	// maxLine is the length past which a line is read in pieces.
	maxLine = 4 << 20
	// maxDepth is how many layers of escaping are taken off.
	maxDepth = 3
)

// splitter cuts text into lines, and a very long line into pieces.
type splitter struct {
	// searched is how much of the current line is known to hold no line feed.
	searched int
}

func (s *splitter) split(data []byte, atEOF bool) (int, []byte, error) {
	end := bytes.IndexByte(data[s.searched:], '\n')
	switch {
	case end >= 0:
		end += s.searched + 1
	case atEOF && len(data) > 0:
		end = len(data)
	case len(data) >= maxLine:
		end = pieceEnd(data)
	default:
		s.searched = len(data)
		return 0, nil, nil
	}
	s.searched = 0
	return end, data[:end], nil
}

// pieceEnd picks the place where cutting a line does the least harm.
func pieceEnd(data []byte) int {
	half := len(data) / 2
	for _, boundary := range []string{`{"`, "\r", "*** ", " "} {
		if i := bytes.LastIndex(data[half:], []byte(boundary)); i >= 0 {
			return half + i
		}
	}
	return len(data)
}

// unwrapper turns lines of JSON and of escaped text into the lines that the
// server wrote. It changes a line only on the evidence of one of InnoDB's
// phrases, so that a backslash or JSON inside a statement stays as it is.
type unwrapper struct {
	out *lexer
	// key is the JSON member in which a phrase was last seen, at each depth.
	key     [maxDepth]string
	scratch [maxDepth][]byte
}

func (u *unwrapper) line(line []byte, depth int) {
	switch {
	case depth == maxDepth:
		u.out.write(line)
	case u.json(line, depth):
	case hasEscape(line) && hasMarker(line):
		u.unescaped(line, depth)
	default:
		u.out.write(line)
	}
}

func (u *unwrapper) unescaped(text []byte, depth int) {
	u.scratch[depth] = unescape(u.scratch[depth][:0], text)
	for line := range bytes.Lines(u.scratch[depth]) {
		u.line(line, depth+1)
	}
}

// json passes on the messages in a line of JSON, compact or indented, and
// reports whether the line was one.
func (u *unwrapper) json(line []byte, depth int) bool {
	start := 0
	for start < len(line) && isSpace(line[start]) {
		start++
	}
	if start == len(line) {
		return false
	}
	switch line[start] {
	case '{', '[', '"', '}', ']':
	default:
		u.key[depth] = ""
		return false
	}
	members := false
	for rest := line[start:]; ; {
		var key, value []byte
		if key, rest = nextString(rest); rest == nil {
			break
		}
		after, isKey := bytes.CutPrefix(bytes.TrimLeft(rest, " "), []byte(":"))
		members = members || isKey
		if !isKey || !bytes.HasPrefix(bytes.TrimLeft(after, " "), []byte(`"`)) {
			continue
		}
		value, rest = nextString(after)
		if string(key) != u.key[depth] {
			if !hasMarker(value) {
				continue
			}
			u.key[depth] = string(key)
		}
		u.unescaped(value, depth)
	}
	return u.key[depth] != "" && (members || len(bytes.Trim(line, "{}[], \t\r\n")) == 0)
}

// nextString returns the content of the next JSON string and what follows it,
// which is nil if the string is absent or cut.
func nextString(text []byte) (content, rest []byte) {
	_, text, _ = bytes.Cut(text, []byte(`"`))
	for from := 0; ; from++ {
		i := bytes.IndexByte(text[from:], '"')
		if i < 0 {
			return text, nil
		}
		from += i
		if backslashes := from - len(bytes.TrimRight(text[:from], `\`)); backslashes%2 == 0 {
			return text[:from], text[from+1:]
		}
	}
}

func hasEscape(line []byte) bool {
	return bytes.IndexByte(line, '\\') >= 0 ||
		bytes.IndexByte(line, '#') >= 0 && bytes.Contains(line, []byte("#012")) ||
		bytes.IndexByte(line, '<') >= 0 && bytes.Contains(line, []byte("<br"))
}

// unescape appends text without the escapes of JSON, C, Markdown, the mysql
// client and syslog, and without HTML's line breaks.
func unescape(out, text []byte) []byte {
	for len(text) > 0 {
		plain := 0
		for plain < len(text) && text[plain] != '\\' && text[plain] != '#' && text[plain] != '<' {
			plain++
		}
		out, text = append(out, text[:plain]...), text[plain:]
		if len(text) == 0 {
			break
		}
		r, size := escape(text)
		out, text = utf8.AppendRune(out, r), text[size:]
	}
	return out
}

// escape decodes the escape that starts text, or else its first byte.
func escape(text []byte) (r rune, size int) {
	if text[0] != '\\' {
		for _, lineBreak := range [...]string{"#015#012", "#012", "<br>", "<br/>", "<br />"} {
			if hasPrefix(text, lineBreak) {
				return '\n', len(lineBreak)
			}
		}
		if hasPrefix(text, "#011") {
			return '\t', 4
		}
		return rune(text[0]), 1
	}
	if len(text) == 1 || text[1] >= utf8.RuneSelf {
		return '\\', 1
	}
	switch text[1] {
	case 'n':
		return '\n', 2
	case 'r':
		return '\r', 2
	case 't':
		return '\t', 2
	case 'u':
		first, ok := codeUnit(text)
		if !ok {
			return '\\', 1
		}
		if second, ok := codeUnit(text[6:]); ok && utf16.IsSurrogate(first) {
			return utf16.DecodeRune(first, second), 12
		}
		return first, 6
	}
	return rune(text[1]), 2
}

func codeUnit(text []byte) (rune, bool) {
	if len(text) < 6 || !hasPrefix(text, `\u`) {
		return 0, false
	}
	n, err := strconv.ParseUint(string(text[2:6]), 16, 16)
	return rune(n), err == nil
}

func hasPrefix(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix
}

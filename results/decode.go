package results

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// maxUnknownBytes is how much of a file is read before it must have named its
// format. After that there is no limit: whatever a run wrote must open again.
const maxUnknownBytes = 16 << 20

var errForeign = errors.New("not a contend result; name the " + FileName + " that 'contend run' wrote")

// decoder takes a result a trial at a time, so that its text is never all in memory.
type decoder struct {
	*json.Decoder
	source    *source
	timelines bool
}

// source counts what has been read, for the places in errors.
type source struct {
	*bufio.Reader
	bytes, lines int64
	known        bool
}

func (s *source) Read(p []byte) (int, error) {
	if !s.known && s.bytes > maxUnknownBytes {
		return 0, fmt.Errorf(`no "format" in its first %d MiB: %w`, maxUnknownBytes>>20, errForeign)
	}
	n, err := s.Reader.Read(p)
	s.bytes, s.lines = s.bytes+int64(n), s.lines+newlines(p[:n])
	return n, err
}

func newlines(text []byte) int64 { return int64(bytes.Count(text, []byte("\n"))) }

func decode(text io.Reader, timelines bool) (*Result, error) {
	source := &source{Reader: bufio.NewReader(text)}
	d := decoder{json.NewDecoder(source), source, timelines}
	switch first, err := d.Token(); {
	case errors.Is(err, io.EOF):
		return nil, errors.New("the file is empty; copy it again or repeat the run")
	case first != json.Delim('{'):
		return nil, errForeign
	}
	var r Result
	// A refusal is about the kind of file, and no sign of damage.
	refusal := fmt.Errorf(`no number under "format": %w`, errForeign)
	rest, err := d.fields(func(key string) (bool, error) {
		switch {
		case key == "format":
			var format float64
			err := d.Decode(&format)
			if _, foreign := errors.AsType[*json.UnmarshalTypeError](err); foreign || err == nil && format < 1 {
				return true, refusal
			}
			if format > Format {
				refusal = fmt.Errorf("format %v is newer than this contend reads (format %d); upgrade contend", format, Format)
				return true, refusal
			}
			r.Format, source.known = int(format), true
			return true, err
		case key == "variants" && source.known: // a newer format's may have another shape
			var err error
			r.Variants, err = list(d, key, d.variant)
			return true, err
		}
		return false, nil
	})
	switch {
	case errors.Is(err, refusal), err == nil && !source.known:
		return nil, refusal
	case errors.Is(err, errForeign):
		return nil, err
	case err != nil:
		return nil, d.damaged(err)
	}
	if _, err := d.Token(); !errors.Is(err, io.EOF) {
		return nil, d.damaged(fmt.Errorf("line %d: more text follows the result", d.line(d.ahead())))
	}
	if err := rest.into(&r); err != nil {
		return nil, d.damaged(err)
	}
	if r.Scenario == "" || len(r.Variants) == 0 {
		return nil, fmt.Errorf(`no "scenario" or no "variants": %w`, errForeign)
	}
	return &r, r.check()
}

func (d decoder) variant(place string) (v Variant, err error) {
	if present, err := d.open(place, '{', "object"); !present {
		return v, err
	}
	rest, err := d.fields(func(key string) (taken bool, err error) {
		if taken = key == "trials"; taken {
			v.Trials, err = list(d, place+".trials", d.trial)
		}
		return taken, err
	})
	if err != nil {
		return v, err
	}
	err = within(place, rest.into(&v))
	return v, err
}

// ignored is a value that is passed over.
type ignored struct{}

func (ignored) UnmarshalJSON([]byte) error { return nil }

func (d decoder) trial(place string) (Trial, error) {
	var t struct {
		Trial
		Series ignored `json:"series"`
	}
	if !d.timelines {
		err := d.Decode(&t)
		return t.Trial, within(place, err)
	}
	err := d.Decode(&t.Trial)
	for name, points := range t.Trial.Series {
		t.Trial.Series[name] = slices.Clone(points) // without the room that it had to grow
	}
	return t.Trial, within(place, err)
}

// within gives the place of a value of the wrong kind.
func within(place string, err error) error {
	if kind, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		kind.Field = strings.TrimSuffix(place+"."+strings.TrimPrefix(kind.Field, "Trial."), ".")
	}
	return err
}

// open reads the start of an object or an array, for which null may stand.
func (d decoder) open(place string, start json.Delim, kind string) (present bool, err error) {
	token, err := d.Token()
	if err == nil && token != nil && token != start {
		err = fmt.Errorf("%s: want a JSON %s", place, kind)
	}
	return token == start, err
}

func list[T any](d decoder, place string, element func(place string) (T, error)) ([]T, error) {
	if present, err := d.open(place, '[', "array"); !present {
		return nil, err
	}
	elements := []T{}
	for d.More() {
		e, err := element(fmt.Sprintf("%s[%d]", place, len(elements)))
		if err != nil {
			return nil, err
		}
		elements = append(elements, e)
	}
	_, err := d.Token()
	return elements, err
}

// rawFields is the part of an object that is small enough to decode at once.
type rawFields map[string]json.RawMessage

func (f rawFields) into(v any) error {
	text, err := json.Marshal(f)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, v)
}

// fields reads an open object to its end, and returns the values that take did not read.
func (d decoder) fields(take func(key string) (bool, error)) (rawFields, error) {
	rest := rawFields{}
	for d.More() {
		token, err := d.Token()
		if err != nil {
			return nil, err
		}
		key, _ := token.(string)
		taken, err := take(key)
		if !taken {
			var value json.RawMessage
			err = d.Decode(&value)
			rest[key] = value
		}
		if err != nil {
			return nil, err
		}
	}
	_, err := d.Token()
	return rest, err
}

// ahead is the text that was read but not yet decoded.
func (d decoder) ahead() []byte {
	text, _ := io.ReadAll(d.Buffered())
	return text
}

// line is where the last of the text that was read begins.
func (d decoder) line(last []byte) int64 { return 1 + d.source.lines - newlines(last) }

func (d decoder) damaged(err error) error {
	cut := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		fault := d.ahead()
		// Between values the decoder stops at the fault. Inside one it stays at the value's start.
		inner, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(fault, new(ignored)))
		if ok && inner.Error() == syntax.Error() {
			fault = fault[max(inner.Offset-1, 0):]
		}
		// An editor ends even a file that was cut with a line break.
		_, end := d.source.Peek(1)
		cut = errors.Is(end, io.EOF) && len(bytes.TrimSpace(fault)) == 0
		err = fmt.Errorf("line %d: %w", d.line(fault), err)
	} else if kind, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%s: got a JSON %s, want %s", kind.Field, kind.Value, kind.Type)
	}
	if cut {
		return fmt.Errorf("the file is cut short after %d bytes; copy it again or repeat the run", d.source.bytes)
	}
	return fmt.Errorf("%w; the file is damaged: copy it again or repeat the run", err)
}

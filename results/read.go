package results

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileBytes = 256 << 20
	// maxMagnitude is beyond any measurement, and small enough that sums of
	// squares cannot overflow.
	maxMagnitude = 1e30
)

// Read loads a result.json, or the one in a run's folder.
func Read(path string) (*Result, error) {
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		path = filepath.Join(path, FileName)
		info, err = os.Stat(path)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s: no such file; name a %s, or the folder that 'contend run --out' wrote", path, FileName)
	case err != nil:
		return nil, err
	case info.Size() > maxFileBytes:
		return nil, fmt.Errorf("%s: larger than the %d MiB that a result may be", path, maxFileBytes>>20)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(transform.NewReader(io.LimitReader(file, maxFileBytes), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	r, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

// Parse decodes and checks the text of a result.json. Fields that it does not
// know are ignored, so that a format can grow.
func Parse(data []byte) (*Result, error) {
	foreign := fmt.Errorf("not a contend result; name the %s that 'contend run' wrote", FileName)
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, errors.New("the file is empty; copy it again or repeat the run")
	}
	if bytes.TrimSpace(data)[0] != '{' {
		return nil, foreign
	}
	// The version is read alone, because a newer format may not fit Result.
	var head struct {
		Format float64 `json:"format"`
	}
	err := json.NewDecoder(bytes.NewReader(bytes.TrimRight(data, " \t\r\n"))).Decode(&head)
	_, syntax := errors.AsType[*json.SyntaxError](err)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, fmt.Errorf("the file is cut short after %d bytes; copy it again or repeat the run", len(data))
	case syntax:
		return nil, damaged(data, err)
	case err != nil || head.Format < 1:
		return nil, fmt.Errorf(`no number under "format": %w`, foreign)
	case head.Format > Format:
		return nil, fmt.Errorf("format %v is newer than this contend reads (format %d); upgrade contend", head.Format, Format)
	}
	var r Result
	if err := json.Unmarshal(data, &r); err != nil {
		return nil, damaged(data, err)
	}
	if r.Scenario == "" || len(r.Variants) == 0 {
		return nil, fmt.Errorf(`no "scenario" or no "variants": %w`, foreign)
	}
	return &r, r.check()
}

func damaged(data []byte, err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = fmt.Errorf("line %d: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	} else if kind, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%s: got a JSON %s, want %s", kind.Field, kind.Value, kind.Type)
	}
	return fmt.Errorf("%w; the file is damaged: copy it again or repeat the run", err)
}

// check refuses what would be misread, and drops null histograms.
func (r *Result) check() error {
	names := map[string]bool{}
	for i, v := range r.Variants {
		if v.Name == "" || names[v.Name] {
			return fmt.Errorf("variants[%d].name: got %q, want a name that no other variant has", i, v.Name)
		}
		names[v.Name] = true
		if err := v.Capacity.check(); err != nil {
			return fmt.Errorf("variants[%d].capacity: %w", i, err)
		}
		rounds := map[int]bool{}
		for j, t := range v.Trials {
			place := fmt.Sprintf("variants[%d].trials[%d]", i, j)
			if t.Audit != AuditPass && t.Audit != AuditFail && t.Audit != AuditSkipped {
				return fmt.Errorf("%s.audit: got %q, want pass, fail or skipped", place, t.Audit)
			}
			if rounds[v.Round(j)] {
				return fmt.Errorf("%s.round: got %d twice, want one trial a round", place, v.Round(j))
			}
			rounds[v.Round(j)] = true
			for name, points := range t.Series {
				if slices.ContainsFunc(points, func(p Point) bool { return max(math.Abs(p[0]), math.Abs(p[1])) > maxMagnitude }) {
					return fmt.Errorf("%s.series.%s: holds a value that cannot be a measurement", place, name)
				}
			}
			maps.DeleteFunc(t.Latency, func(_ string, h *Histogram) bool { return h == nil })
		}
	}
	return nil
}

// UnmarshalJSON reads a null metric as absent, where the default would make it zero.
func (m *Metrics) UnmarshalJSON(data []byte) error {
	var stored map[string]*float64
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	*m = make(Metrics, len(stored))
	for name, value := range stored {
		if value == nil {
			continue
		}
		if math.Abs(*value) > maxMagnitude {
			return fmt.Errorf("metric %s: %g cannot be a measurement", name, *value)
		}
		(*m)[name] = *value
	}
	return nil
}

package predict

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/google/renameio/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/scenarios/document"
	"github.com/contend-lab/contend/sim/predict/locktable"
)

const maxFileBytes = 128 << 20

// ReadModel loads a model file. Its errors are *scenarios.Error.
func ReadModel(path string) (*Model, error) {
	m, err := readModel(path)
	if err != nil {
		return nil, document.Place{File: path}.Errorf("%v", err)
	}
	m.path = path
	return m, nil
}

// IsModel reports whether a file starts as a model does, be it whole or not.
func IsModel(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(decoded(file), 200)) // what was read decides
	return regexp.MustCompile(`^\s*\{\s*"kind"\s*:\s*"` + Kind + `"`).Match(head)
}

func decoded(file io.Reader) io.Reader {
	return transform.NewReader(io.LimitReader(file, maxFileBytes), unicode.BOMOverride(transform.Nop))
}

var errForeign = errors.New("not a contend model; name the file that 'contend calibrate --out' wrote")

func readModel(path string) (*Model, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, errors.New("no such file; make a model with 'contend calibrate SCENARIO --out MODEL'")
	case err != nil:
		return nil, errors.Unwrap(err)
	case info.IsDir() || info.Size() > maxFileBytes:
		return nil, errForeign
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	return parseModel(decoded(file))
}

func parseModel(r io.Reader) (*Model, error) {
	var text json.RawMessage
	decoder := json.NewDecoder(r)
	switch err := decoder.Decode(&text); {
	case errors.Is(err, io.EOF):
		return nil, errors.New("the file is empty; copy it again or calibrate again")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errors.New("the file is cut short; copy it again or calibrate again")
	case err != nil || decoder.More():
		return nil, fmt.Errorf("damaged, or %w", errForeign)
	}
	// The head is read alone, because a newer format may not fit Model.
	var head struct {
		Kind   string  `json:"kind"`
		Format float64 `json:"format"`
	}
	switch err := json.Unmarshal(text, &head); {
	case err != nil || head.Kind != Kind || head.Format < 1:
		return nil, errForeign
	case head.Format > Format:
		return nil, fmt.Errorf("format %v is newer than this contend reads (format %d); upgrade contend, or calibrate again", head.Format, Format)
	}
	m := new(Model)
	err := json.Unmarshal(text, m)
	if err == nil {
		err = m.check()
	}
	if err != nil {
		return nil, fmt.Errorf("%w; the file is damaged: copy it again or calibrate again", err)
	}
	return m, nil
}

// check refuses what the simulator would misread or trip over.
func (m *Model) check() error {
	if len(m.Variants) == 0 || len(m.Source) == 0 || slices.Contains(m.Variants, nil) {
		return errors.New("it lacks its scenario or its variants")
	}
	for _, v := range m.Variants {
		if err := v.check(); err != nil {
			return fmt.Errorf("variant %q: %w", v.Name, err)
		}
	}
	return nil
}

func (v *Variant) check() error {
	var spec scenarios.Spec
	if err := json.Unmarshal(v.Plan, &spec); err != nil {
		return fmt.Errorf("plan: %w", err)
	}
	machine, found, offload := v.Machine, v.Found, v.Offload
	switch {
	case machine.Cores < 1 || machine.DataBytes < 0 || !between(machine.IdleCPU, 0, float64(machine.Cores)) ||
		!machine.Dispatch.sound() || !machine.Read.sound() || !between(machine.ScanRead, 0, maxSeconds) ||
		!between(machine.ReadCPU, 0, maxSeconds) || !between(machine.WriteCPU, 0, maxSeconds) ||
		!between(machine.CommitWrites, 0, 1e6) || !machine.Stall.sound() || machine.StallBytes != 0 && !between(machine.StallBytes, PageBytes, 1e12):
		return errors.New("machine: a figure is out of range")
	case !between(v.TrafficCPU, 0.01, 100) || !between(v.JobCPU, 0.01, 100) || !between(v.ReplicaCPU, 0, 100) || v.KeySpan < 1:
		return errors.New("traffic_cpu, job_cpu, replica_cpu or key_span is out of range")
	case (found == nil) != (spec.Job == nil) || (offload != nil) != (spec.Job != nil && spec.Job.FindOn == scenarios.OnOLAP):
		return errors.New("found or offload does not match the plan")
	case found != nil && (found.Keys < 1 || !between(float64(found.Rows)/float64(found.Keys), 1, 1e6) || len(found.Sample) == 0 ||
		len(found.Columns) < spec.Job.KeyColumns || slices.ContainsFunc(found.Sample, func(r Row) bool { return len(r) != len(found.Columns) })):
		return errors.New("found: its counts, columns and rows do not match")
	case !between(v.RequestBurst, 0, 1e9) || !between(v.RowBurst, 0, 1e9) || !between(v.RowWrites, 0, 1e6) || v.BurstBytes != 0 && !between(v.BurstBytes, PageBytes, 1e11):
		return errors.New("request_burst, row_burst, row_writes or burst_bytes is out of range")
	case slices.ContainsFunc(v.Trees, func(t Tree) bool { return !between(float64(t.Pages), 1, 1<<40) }):
		return errors.New("trees: a size is out of range")
	case offload != nil && (min(offload.Sync, offload.Find, offload.Stage, offload.HandOver) < 0):
		return errors.New("offload: a time is negative")
	}
	for _, label := range slices.Sorted(maps.Keys(v.Steps)) {
		if step := v.Steps[label]; step == nil || !step.sound(len(v.Indexes), len(v.Trees)) {
			return fmt.Errorf("step %s: a cost, a reply or a lock is out of range", label)
		}
	}
	return nil
}

func (s *Step) sound(indexes, trees int) bool {
	stray := func(touches []Touch) bool {
		return slices.ContainsFunc(touches, func(t Touch) bool { return t.Index < 0 || t.Index >= indexes || t.Mode >= locktable.Modes })
	}
	return s.CPU.sound() && s.Wait.sound() && between(float64(s.Pages), 0, 1e9) &&
		s.Purge.sound() &&
		!slices.ContainsFunc(s.Reaches, func(r Reach) bool { return r.Tree < 0 || r.Tree >= trees || !between(float64(r.Pages), 0, 1e9) }) &&
		!slices.ContainsFunc(s.Lists, func(l List) bool {
			return len(l.Shapes) == 0 || slices.ContainsFunc(l.Shapes, stray) || !between(l.Before, 0, 1) || !between(l.After, 0, 1-l.Before+1e-9)
		}) &&
		!slices.ContainsFunc(s.Samples, func(sample Sample) bool {
			return stray(sample.Touches) || sample.First != nil && len(sample.First) != len(s.Columns)
		})
}

// Write stores the model. A reader, or a crash, sees the old file or the new one.
func (m *Model) Write(path string) error {
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, append(data, '\n'), 0o644, renameio.WithTempDir(filepath.Dir(path)))
}

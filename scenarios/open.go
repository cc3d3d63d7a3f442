package scenarios

import (
	"embed"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/contend-lab/contend/scenarios/document"
)

//go:embed builtin/*.yaml
var builtin embed.FS

// Builtins lists the scenarios that ship with contend.
func Builtins() []string {
	files, _ := fs.Glob(builtin, "builtin/*.yaml")
	for i, file := range files {
		files[i] = strings.TrimSuffix(path.Base(file), ".yaml")
	}
	return files
}

// Source returns the text of a scenario file or, if there is no such file, of
// the built-in scenario with that name.
func Source(name string) ([]byte, error) {
	place := document.Place{File: name}
	info, err := os.Stat(name)
	if err != nil || info.IsDir() {
		if data, err := builtin.ReadFile("builtin/" + name + ".yaml"); err == nil {
			return data, nil
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, place.Errorf("no such file or built-in scenario; %s", document.Suggest(name, Builtins()))
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, place.Errorf("%v", errors.Unwrap(err))
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, document.MaxBytes+1))
	if err != nil {
		return nil, place.Errorf("%v", errors.Unwrap(err))
	}
	return data, nil
}

// Open reads a scenario file or a built-in scenario.
func Open(name string) (*Scenario, error) {
	data, err := Source(name)
	if err != nil {
		return nil, err
	}
	return Parse(name, data)
}

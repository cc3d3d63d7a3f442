package results

import (
	"encoding/json"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// FileName is the result's name inside a run's folder.
const FileName = "result.json"

// Write stores the result in dir. A reader, or a crash, sees the old file or
// the new one and never a part of either.
func (r *Result) Write(dir string) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(dir, FileName), append(data, '\n'), 0o644, renameio.WithTempDir(dir))
}

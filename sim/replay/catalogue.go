package replay

import (
	"embed"
	"io/fs"
)

//go:embed cases
var builtin embed.FS

// Catalogue returns the built-in cases by name, each followed by its cure.
func Catalogue() ([]*Case, error) {
	files, err := fs.Glob(builtin, "cases/*")
	if err != nil {
		return nil, err
	}
	var all []*Case
	byName, isCure := map[string]*Case{}, map[string]bool{}
	for _, file := range files {
		text, err := builtin.ReadFile(file)
		if err != nil {
			return nil, err
		}
		c, err := Parse(file, text)
		if err != nil {
			return nil, err
		}
		all, byName[c.Name], isCure[c.Cure] = append(all, c), c, true
	}
	var ordered []*Case
	for _, c := range all {
		if isCure[c.Name] {
			continue
		}
		ordered = append(ordered, c)
		if cure := byName[c.Cure]; cure != nil {
			ordered = append(ordered, cure)
			delete(byName, c.Cure)
		}
	}
	return ordered, nil
}

package main

import "runtime/debug"

// version is the module's version, which the Go tool takes from the repository's tags.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

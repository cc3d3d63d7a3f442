// Package backends chooses where servers come from.
package backends

import (
	"context"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/containers/local"
)

// Options is the user's choice of server.
type Options struct {
	// Backend is "auto" or empty, "docker" or "local".
	Backend string
	// DSN, if set, is an existing server to use.
	DSN string
	// Image is the Docker image, and Mysqld the local server program, in place of the defaults.
	Image, Mysqld string
	// Log, if set, is told of slow steps and of what was passed over.
	Log func(string)
}

// Open returns the backend that the options choose.
func Open(ctx context.Context, options Options) (containers.Backend, error) {
	if options.Log == nil {
		options.Log = func(string) {}
	}
	path := options.Mysqld
	if path == "" {
		var err error
		if path, err = local.Install(ctx, local.PinnedVersion, options.Log); err != nil {
			return nil, err
		}
	}
	return local.Open(ctx, path)
}

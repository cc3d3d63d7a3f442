//go:build !linux

package owned

import (
	"context"
	"io"
	"os"
)

func copyContent(ctx context.Context, source, target *os.File) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	_, err := io.Copy(target, source)
	return err
}

// bypassesPageCache is true on macOS, where InnoDB uses F_NOCACHE.
func bypassesPageCache(string) bool { return true }

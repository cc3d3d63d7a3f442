package mysql

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// share does tasks 0 to n-1, begun in that order, on at most so many
// connections. The first error breaks the others' connections.
func share(ctx context.Context, connections, n int, open func(context.Context) (*conn, error), task func(c *conn, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range min(connections, n) {
		group.Go(func() error {
			c, err := open(ctx)
			if err != nil {
				return err
			}
			defer c.Close()
			for i := int(next.Add(1) - 1); i < n && err == nil; i = int(next.Add(1) - 1) {
				err = task(c, i)
			}
			return err
		})
	}
	return group.Wait()
}

func (e *Env) openPlain(ctx context.Context) (*conn, error) { return e.open(ctx) }

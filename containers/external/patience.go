package external

import (
	"context"
	"errors"
	"time"

	"github.com/go-sql-driver/mysql"
)

var errSilent = errors.New("the server does not answer")

// whileAnswering returns a context that ends with errSilent once the server has
// answered no ping for a.patience. Work under it may take as long as a live server needs.
func (a *admin) whileAnswering(ctx context.Context) (_ context.Context, stop func()) {
	pause, patience := a.patience/30, a.patience
	// The steps of a clean-up do not each wait in full for the same silence.
	if a.silent.Load() {
		patience /= 10
	}
	ctx, cancel := context.WithCancelCause(ctx)
	limit := time.AfterFunc(patience, func() {
		a.silent.Store(true)
		cancel(errSilent)
	})
	go func() {
		defer limit.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
			err := a.PingContext(ctx)
			// A refusal, such as of one more connection, is an answer too.
			if _, refused := errors.AsType[*mysql.MySQLError](err); err == nil || refused {
				a.silent.Store(false)
				limit.Reset(a.patience)
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

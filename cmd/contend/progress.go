package main

import (
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"
)

// progress is a sim.Progress. On a terminal it keeps a live status under the
// lines; in a log it writes the lines alone.
type progress struct {
	mu     sync.Mutex
	out    io.Writer
	status atomic.Value
	// screen and spinner are nil in a log.
	screen  *mpb.Progress
	spinner *mpb.Bar
}

func newProgress(out io.Writer) *progress {
	p := &progress{out: out}
	p.status.Store("")
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		// Drawing shares the generator's cores, so it is kept rare.
		p.screen = mpb.New(mpb.WithOutput(out), mpb.WithRefreshRate(500*time.Millisecond))
		p.out = p.screen
		p.spinner = p.screen.New(0, mpb.NopStyle(), mpb.BarRemoveOnComplete(), mpb.PrependDecorators(
			decor.Spinner(nil, decor.WCSyncSpaceR),
			decor.Elapsed(decor.ET_STYLE_MMSS, decor.WCSyncSpaceR),
			decor.Any(func(decor.Statistics) string { return p.status.Load().(string) }),
		))
	}
	return p
}

func (p *progress) Status(text string) { p.status.Store(text) }

func (p *progress) Line(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fmt.Fprintln(p.out, text)
}

// close clears the status. It may be called more than once.
func (p *progress) close() {
	if p.screen != nil {
		p.spinner.Abort(true)
		p.screen.Wait()
		p.screen = nil
	}
}

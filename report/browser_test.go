package report

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// browser is a headless Chromium that records what its page requests and logs.
type browser struct {
	ctx    context.Context
	mu     sync.Mutex
	events []string
}

func newBrowser(t *testing.T) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stop := chromedp.NewExecAllocator(t.Context(), options...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	b := &browser{ctx: ctx}
	err := chromedp.Listen(ctx, func(event any) {
		b.mu.Lock()
		defer b.mu.Unlock()
		switch event := event.(type) {
		case *network.EventRequestWillBeSent:
			b.events = append(b.events, event.Request.URL)
		case *log.EventEntryAdded:
			b.events = append(b.events, event.Entry.Text)
		case *runtime.EventConsoleAPICalled, *runtime.EventExceptionThrown:
			b.events = append(b.events, fmt.Sprintf("%T", event))
		}
	})
	if err != nil {
		t.Fatalf("starting Chromium, which must be on PATH (Debian's package chromium): %v", err)
	}
	return b
}

// open shows a page, and returns what happened besides the loading of the page itself.
func (b *browser) open(t *testing.T, page string, width int64) []string {
	t.Helper()
	path := filepath.Join(t.TempDir(), FileName)
	if err := os.WriteFile(path, []byte(page), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := chromedp.Do(b.ctx, chromedp.EmulateViewport(width, 800), chromedp.Navigate("file://"+path)); err != nil {
		t.Fatal(err)
	}
	b.number(t, "0") // a round trip, after which earlier events have arrived
	b.mu.Lock()
	defer b.mu.Unlock()
	events := slices.DeleteFunc(b.events, func(event string) bool { return event == "file://"+path })
	b.events = nil
	return events
}

func (b *browser) number(t *testing.T, expression string) int64 {
	t.Helper()
	n, err := chromedp.Run(b.ctx, chromedp.Evaluate[int64](expression))
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func TestThePageOpensOfflineAndFitsTheScreen(t *testing.T) {
	if testing.Short() {
		t.Skip("starts Chromium")
	}
	b := newBrowser(t)
	for name, page := range map[string]string{
		"real":    written(t, HTML, stored(t)),
		"cures":   written(t, HTML, withAllCures(crowded(5, 2))),
		"hostile": written(t, HTML, hostileResult(), hostileResult()),
	} {
		for _, width := range []int64{1280, 375} {
			if events := b.open(t, page, width); len(events) > 0 {
				t.Errorf("%s: requested or logged %q", name, events)
			}
			if got := b.number(t, "document.documentElement.scrollWidth"); got > width {
				t.Errorf("%s: %d px wide on a screen of %d", name, got, width)
			}
			if n := b.number(t, "[...document.querySelectorAll('svg.chart')].filter(c => c.getBBox().height > 50).length"); n < 10 {
				t.Errorf("%s: only %d charts are drawn", name, n)
			}
			if n := b.number(t, "document.scripts.length"); n > 0 {
				t.Errorf("%s: %d scripts", name, n)
			}
		}
	}
	if events := b.open(t, `<img src="missing.png"><script>console.error("x")</script>`, 375); len(events) < 2 {
		t.Errorf("a page with a request and an error gave only %q", events)
	}
}

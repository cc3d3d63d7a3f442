package sim

import (
	"context"
	"errors"
	"testing"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/scenarios"
)

// countingBackend's servers do nothing but count.
type countingBackend struct {
	containers.Backend
	owned                  bool
	failures, starts, open int
}

type countedServer struct {
	containers.Server
	backend *countingBackend
}

func (b *countingBackend) Start(context.Context, containers.Shape, containers.Dataset) (containers.Server, error) {
	if b.starts++; b.failures > 0 {
		b.failures--
		return nil, errors.New("no room")
	}
	b.open++
	return countedServer{backend: b}, nil
}

func (s countedServer) Facts() containers.Facts { return containers.Facts{Owned: s.backend.owned} }
func (s countedServer) Close() error            { s.backend.open--; return nil }

func TestTheNextServerStartsEarlyAndIsNeverLeftRunning(t *testing.T) {
	t.Setenv("CONTEND_CACHE", t.TempDir())
	scenario, err := scenarios.Open("cart-purge")
	if err != nil {
		t.Fatal(err)
	}
	plans, err := scenario.Plans([]string{"inline"}, scenarios.Choice{})
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		backend      countingBackend
		taken        bool
		starts, open int
	}{
		"taken":              {countingBackend{owned: true}, true, 1, 1},
		"abandoned":          {countingBackend{owned: true}, false, 1, 0},
		"failed, then tried": {countingBackend{owned: true, failures: 1}, true, 2, 1},
		"someone else's":     {countingBackend{}, false, 0, 0},
	} {
		lab := &Lab{Backend: &c.backend, Progress: Silent{}, ahead: ahead{next: plans[0]}}
		lab.overlap(t.Context(), countedServer{backend: &c.backend})
		if c.taken {
			if _, err := lab.start(t.Context(), plans[0]); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
		lab.ahead.abandon()
		if c.backend.starts != c.starts || c.backend.open != c.open {
			t.Errorf("%s: %d starts left %d servers, want %d and %d", name, c.backend.starts, c.backend.open, c.starts, c.open)
		}
	}
}

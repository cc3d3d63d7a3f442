package cache

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func hold(t *testing.T, name string, size int) *Folder {
	t.Helper()
	folder, err := Hold(t.Context(), Datasets, name)
	if err == nil {
		err = os.WriteFile(filepath.Join(folder.Path, "content"), make([]byte, size), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(folder.Release)
	return folder
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func TestTrimKeepsWhatIsHeldRecentOrNotOurs(t *testing.T) {
	t.Setenv("CONTEND_CACHE", t.TempDir())
	held, old, recent := hold(t, "held", 100), hold(t, "old", 100), hold(t, "recent", 100)
	foreign := filepath.Join(filepath.Dir(held.Path), "thesis")
	if err := errors.Join(os.Mkdir(foreign, 0o700), os.Chtimes(old.Path+lockSuffix, time.Time{}, time.Unix(1, 0))); err != nil {
		t.Fatal(err)
	}
	old.Release()
	recent.Release()

	got, err := Trim(Datasets, 250)
	if err != nil || got != (Trimmed{Removed: 1, Bytes: 100, InUse: 1}) || exists(old.Path) || !exists(recent.Path) {
		t.Errorf("got %+v, %v; want only the old folder removed", got, err)
	}
	if _, err := Trim(Datasets, 0); err != nil || exists(recent.Path) || !exists(held.Path) || !exists(foreign) {
		t.Errorf("%v; want only the held and the foreign folder left", err)
	}
}

func TestOnceBuildsOnceAndAgainAfterAFailure(t *testing.T) {
	t.Setenv("CONTEND_CACHE", t.TempDir())
	var builds, failures atomic.Int32
	var group sync.WaitGroup
	for range 8 {
		folder := hold(t, "shared", 0)
		group.Go(func() {
			err := folder.Once(t.Context(), func() error {
				if builds.Add(1) == 1 {
					return errors.New("interrupted")
				}
				return nil
			})
			if err != nil {
				failures.Add(1)
			}
		})
	}
	if group.Wait(); builds.Load() != 2 || failures.Load() != 1 {
		t.Errorf("got %d builds and %d failures, want 2 and 1", builds.Load(), failures.Load())
	}
}

func TestTheNextRunRemovesAStrayAndItsShortLink(t *testing.T) {
	t.Setenv("CONTEND_CACHE", filepath.Join(t.TempDir(), "ann@example"))
	stray, err := Scratch()
	if err != nil {
		t.Fatal(err)
	}
	link, err := stray.Short()
	if err != nil || strings.Contains(link, "@") || !exists(link) {
		t.Fatalf("got %s, %v", link, err)
	}
	stray.Release()
	next, err := Scratch()
	if err != nil || exists(stray.Path) || exists(link) {
		t.Fatalf("%v; want the stray and its link gone", err)
	}
	if err := next.Remove(); err != nil {
		t.Error(err)
	}
}

package owned

import (
	"fmt"
	"testing"

	"github.com/contend-lab/contend/containers/proc"
)

func TestSlotsGetCoresOfTheirOwnWhileTheyLast(t *testing.T) {
	if !proc.CanPin {
		t.Skip("this system pins nothing")
	}
	b := &Backend{cores: []int{0, 1, 2, 3, 4, 5}}
	for slot, want := range []string{"[4 5] [0 1 2 3] 0", "[2 3] [0 1] 0", "[4 5] [0 1 2 3] 1"} {
		server, lab, unenforced := b.divideCores(2, slot)
		if got := fmt.Sprint(server, lab, len(unenforced)); got != want {
			t.Errorf("slot %d: got %s, want %s", slot, got, want)
		}
	}
}

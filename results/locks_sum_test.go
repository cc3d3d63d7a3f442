package results

import (
	"reflect"
	"testing"
)

func TestLocksOfTwoServersAddUp(t *testing.T) {
	found := func(n int, other Blame) *Locks {
		return &Locks{
			Deadlocks: []DeadlockGroup{{Signature: "a", Count: n, Cycle: []Party{{Victim: n}, {}}}}, Captured: n, Counted: n,
			Blame: []Blame{{Blocking: "job.1", Seconds: float64(n)}, other}, WaitedSeconds: float64(n), Notes: []string{"the same"},
		}
	}
	sum := found(1, Blame{Blocking: "x", Seconds: 0.5})
	sum.Add(found(2, Blame{Blocking: "y", Seconds: 1}))
	want := found(3, Blame{Blocking: "y", Seconds: 1})
	if want.Blame = append(want.Blame, Blame{Blocking: "x", Seconds: 0.5}); !reflect.DeepEqual(sum, want) {
		t.Errorf("got %+v, want %+v", sum, want)
	}
}

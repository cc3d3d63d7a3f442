package offload

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/contend-lab/contend/offload/queue"
	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/scenarios/document"
	"github.com/contend-lab/contend/scenarios/expression"
)

// The faults that a run can be given.
const (
	killBeforeCommit = "kill-before-commit"
	killAfterCommit  = "kill-after-commit"
	duplicateTask    = "duplicate-task"
	reorderedTasks   = "reordered-tasks"
	missingFile      = "missing-file"
	cutFile          = "cut-file"
	brokenConnection = "broken-connection"
	staleSnapshot    = "stale-snapshot"
	lateCommit       = "late-commit"
)

// FaultNames lists every fault.
func FaultNames() []string {
	return []string{
		killBeforeCommit, killAfterCommit, duplicateTask, reorderedTasks,
		missingFile, cutFile, brokenConnection, staleSnapshot, lateCommit,
	}
}

// ParseFaults checks names of faults, of which "all" stands for every one.
func ParseFaults(names []string) ([]string, error) {
	chosen := map[string]bool{}
	for _, name := range names {
		if name = strings.TrimSpace(name); name != "all" && !slices.Contains(FaultNames(), name) {
			return nil, fmt.Errorf("unknown fault %q; %s", name, document.Suggest(name, append(FaultNames(), "all")))
		}
		chosen[name] = true
	}
	return slices.DeleteFunc(FaultNames(), func(name string) bool { return !chosen[name] && !chosen["all"] }), nil
}

// faults decides where each chosen fault strikes, once, and remembers what came
// of it. It is not safe for concurrent use.
type faults struct {
	chosen []string
	seed   uint64
	// chances counts, for each fault yet to strike, the chances that it will let pass.
	chances map[string]int
	// struck maps a fault to the batch that it struck.
	struck map[string]int
	// outcomes holds those of the faults that strike no batch.
	outcomes map[string]results.Fault
}

func newFaults(chosen []string, seed uint64) *faults {
	return &faults{chosen: chosen, seed: seed, chances: map[string]int{}, struck: map[string]int{}, outcomes: map[string]results.Fault{}}
}

func (f *faults) has(name string) bool { return slices.Contains(f.chosen, name) }

// random depends on the fault alone, so one strikes alike with and without the others.
func (f *faults) random(name string) *rand.Rand {
	return rand.New(rand.NewPCG(f.seed, uint64(expression.NewStream(name))))
}

// spread places the faults among the first half of the batches, which leaves each
// a chance even when another takes one away.
func (f *faults) spread(batches int) {
	for _, name := range f.chosen {
		f.chances[name] = f.random(name).IntN(batches/2 + 1)
	}
}

// strikes offers the fault a batch.
func (f *faults) strikes(name string, batch int) bool {
	left, pending := f.chances[name]
	if left > 0 {
		f.chances[name]--
	} else if pending {
		delete(f.chances, name)
		f.struck[name] = batch
	}
	return pending && left == 0
}

func (f *faults) note(name string, injected int, format string, args ...any) {
	f.outcomes[name] = results.Fault{Name: name, Injected: injected, Outcome: fmt.Sprintf(format, args...)}
}

// report lists the outcomes, given what was seen of each struck batch.
func (f *faults) report(history map[int][]string) (list []results.Fault, injected int) {
	for _, name := range f.chosen {
		if batch, ok := f.struck[name]; ok {
			f.note(name, 1, "batch %d: %s", batch, strings.Join(history[batch], "; then "))
		} else if _, noted := f.outcomes[name]; !noted {
			f.note(name, 0, "not injected: the job had too few batches")
		}
		list = append(list, f.outcomes[name])
		injected += f.outcomes[name].Injected
	}
	return list, injected
}

func faultWords(name string) string {
	return map[string]string{
		killBeforeCommit: "its consumer was killed before the commit",
		killAfterCommit:  "its consumer was killed after the commit",
		duplicateTask:    "its task was queued twice",
		reorderedTasks:   "its task was held back until all others were queued",
		missingFile:      "its file was not written",
		cutFile:          "its file was cut short",
		brokenConnection: "its database connection was broken",
	}[name]
}

func statusWords(status queue.Status) string {
	return map[queue.Status]string{
		queue.Applied:  "it was applied",
		queue.Repeated: "a delivery found it committed and changed nothing",
		queue.Lost:     "the loss was noticed and the file made again",
		queue.Failed:   "the attempt was undone",
	}[status]
}

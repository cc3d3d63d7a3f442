package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/contend-lab/contend/results"
)

// lockFindings is one variant's lock forensics, summed over its valid trials.
type lockFindings struct {
	Variant *variant
	results.Locks
	Trials int
}

// Of the many kinds that a run may find, a report shows the leading few.
const (
	shownDeadlocks = 3
	shownBlame     = 5
)

// LockFigures is the server's own lock counters.
func (s *study) LockFigures() table {
	return s.figures(s.known("db.deadlocks", "db.lock_waits", "db.lock_wait_seconds", "db.lock_timeouts", "traffic.retries", "job.retries"))
}

// LockFindings lists the ranked variants in which forensics found something.
func (s *study) LockFindings() []lockFindings {
	return filter(each(s.Ranked, sumLocks), func(f lockFindings) bool {
		return len(f.Deadlocks)+len(f.Blame) > 0 || f.Counted > 0
	})
}

// LockNotes says what forensics could not see in any trial.
func (s *study) LockNotes() []string {
	watched := filter(slices.Concat(each(s.Ranked, (*variant).ValidTrials)...), func(t results.Trial) bool { return t.Locks != nil })
	if len(watched) == 0 {
		return nil
	}
	return filter(watched[0].Locks.Notes, func(note string) bool {
		return !slices.ContainsFunc(watched, func(t results.Trial) bool { return !slices.Contains(t.Locks.Notes, note) })
	})
}

// TrialLockNotes is what forensics remarked on single trials.
func (s *study) TrialLockNotes() table {
	shared := s.LockNotes()
	return s.perTrial(heads("Note"), func(t results.Trial) [][]cell {
		if t.Locks == nil {
			return nil
		}
		own := filter(t.Locks.Notes, func(note string) bool { return !slices.Contains(shared, note) })
		return each(own, func(note string) []cell { return heads(note) })
	})
}

func sumLocks(v *variant) lockFindings {
	f := lockFindings{Variant: v}
	for _, t := range v.ValidTrials() {
		if t.Locks == nil {
			continue
		}
		f.Trials++
		f.Captured += t.Locks.Captured
		f.Counted += t.Locks.Counted
		f.BlamedSeconds += t.Locks.BlamedSeconds
		f.WaitedSeconds += t.Locks.WaitedSeconds
		for _, group := range t.Locks.Deadlocks {
			f.addDeadlocks(group)
		}
		for _, blame := range t.Locks.Blame {
			f.addBlame(blame)
		}
	}
	slices.SortStableFunc(f.Deadlocks, func(a, b results.DeadlockGroup) int { return cmp.Compare(b.Count, a.Count) })
	slices.SortStableFunc(f.Blame, func(a, b results.Blame) int { return cmp.Compare(b.Seconds, a.Seconds) })
	return f
}

func (f *lockFindings) addDeadlocks(group results.DeadlockGroup) {
	i := slices.IndexFunc(f.Deadlocks, func(g results.DeadlockGroup) bool { return g.Signature == group.Signature })
	if i < 0 {
		group.Cycle = slices.Clone(group.Cycle)
		f.Deadlocks = append(f.Deadlocks, group)
		return
	}
	sum := &f.Deadlocks[i]
	sum.Count += group.Count
	for at := range min(len(sum.Cycle), len(group.Cycle)) {
		sum.Cycle[at].Victim += group.Cycle[at].Victim
	}
}

func (f *lockFindings) addBlame(blame results.Blame) {
	i := slices.IndexFunc(f.Blame, func(b results.Blame) bool {
		b.Seconds = blame.Seconds
		return b == blame
	})
	if i < 0 {
		f.Blame = append(f.Blame, blame)
		return
	}
	f.Blame[i].Seconds += blame.Seconds
}

// Leading is the most frequent kinds of deadlock.
func (f lockFindings) Leading() []results.DeadlockGroup {
	return f.Deadlocks[:min(len(f.Deadlocks), shownDeadlocks)]
}

// Coverage says how much of what the server counted is explained.
func (f lockFindings) Coverage() string {
	var deadlocks, waits string
	if f.Counted+f.Captured > 0 {
		deadlocks = fmt.Sprintf("Deadlock reports captured: %d of %d.", f.Captured, f.Counted)
	}
	if len(f.Deadlocks) > shownDeadlocks {
		deadlocks += fmt.Sprintf(" They are of %d kinds, and the %d most frequent are shown.", len(f.Deadlocks), shownDeadlocks)
	}
	if f.WaitedSeconds > 0 {
		waits = fmt.Sprintf("Sampling traced %s of lock waits, where the server counted %s.",
			results.UnitSeconds.Format(f.BlamedSeconds), results.UnitSeconds.Format(f.WaitedSeconds))
	}
	return sentences("Summed over "+count(f.Trials, "trial")+".", deadlocks, waits)
}

// Waits is who kept whom waiting longest.
func (f lockFindings) Waits() table {
	return table{
		Head: append(heads("Waiting step", "Blocked by", "On"), number("Time lost")),
		Rows: each(f.Blame[:min(len(f.Blame), shownBlame)], func(b results.Blame) []cell {
			return []cell{{Text: b.Blocked, Code: true}, {Text: b.Blocking, Code: true}, {Text: cmp.Or(b.Table, absent), Note: b.Index}, plain(results.UnitSeconds.Format(b.Seconds))}
		}),
	}
}

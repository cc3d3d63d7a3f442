package capacity

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/contend-lab/contend/results"
)

const (
	// worthwhile is the ratio below which a gain is more than noise.
	worthwhile = 0.95
	// The most that a scenario may ask for.
	maxBatch, maxWorkers = 100_000, 256
)

// tune looks for the fastest job that keeps the SLO at the scenario's rate. It
// walks over batch size and workers with no pace, then paces a job that is fast
// but too rough, and last repeats the winner, which one trial may have flattered.
func (v *subject) tune(ctx context.Context) error {
	v.Tuning = &results.Tuning{Ending: results.Unsettled}
	defer func() {
		for _, s := range v.contenders() {
			if v.proven(s) {
				v.Tuning.Best = &s
				return
			}
		}
	}()
	for _, step := range []func(context.Context) error{v.walk, v.confirmFastest, v.pace, v.confirmFastest} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	v.Tuning.Ending = results.Settled
	if !slices.ContainsFunc(v.jobSettings(), func(s results.Setting) bool { return v.Tally(s).Valid() > 0 }) {
		v.Tuning.Ending = results.Unmeasured
	}
	return nil
}

// jobSettings are those tried that differ from the variant's own in the job at most.
func (v *subject) jobSettings() []results.Setting {
	return slices.DeleteFunc(v.Settings(), func(s results.Setting) bool {
		s.Batch, s.Workers, s.Pace = v.Own.Batch, v.Own.Workers, v.Own.Pace
		return s != v.Own
	})
}

func (v *subject) seconds(s results.Setting) float64 {
	if seconds, ok := v.Mean(s, "job.seconds"); ok {
		return seconds
	}
	return math.Inf(1)
}

// excess is how many times over its worst bound a setting went.
func (v *subject) excess(s results.Setting) float64 {
	if math.IsInf(v.seconds(s), 1) {
		return math.Inf(1)
	}
	worst := 1.0
	for metric, bound := range v.variant.SLO {
		if value, _ := v.Mean(s, metric); bound > 0 {
			worst = max(worst, value/bound)
		} else {
			worst = max(worst, 1+value)
		}
	}
	return worst
}

// better prefers a setting inside the SLO: there the faster, and outside it the nearer.
func (v *subject) better(a, b results.Setting) bool {
	switch inA, inB := v.Tally(a).Clean(), v.Tally(b).Clean(); {
	case inA != inB:
		return inA
	case inA:
		return v.seconds(a) < worthwhile*v.seconds(b)
	}
	return v.excess(a) < worthwhile*v.excess(b)
}

// sample makes sure that a setting has a valid trial, if it can have one.
func (v *subject) sample(ctx context.Context, s results.Setting) error {
	for v.Tally(s).Valid() == 0 && !blind(v.Tally(s)) {
		if err := v.try(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// walk moves to a better neighbour until there is none, or half the trials are spent.
func (v *subject) walk(ctx context.Context) error {
	type move struct{ batch, workers float64 }
	moves := []move{{1, 2}, {1, 0.5}, {0.25, 1}, {4, 1}, {0.5, 1}, {2, 1}}
	at := v.Own
	at.Pace = 0
	if err := v.sample(ctx, at); err != nil {
		return err
	}
	largest := float64(maxBatch)
	if keys, ok := v.Mean(at, "job.keys"); ok {
		largest = min(largest, max(math.Round(keys), float64(at.Batch)))
	}
	for i, failures := 0, 0; failures < len(moves) && v.left > v.Budget/2; {
		next := at
		next.Batch = int(min(max(float64(at.Batch)*moves[i].batch, 1), largest))
		next.Workers = int(min(max(float64(at.Workers)*moves[i].workers, 1), maxWorkers))
		if err := v.sample(ctx, next); err != nil {
			return err
		}
		if v.better(next, at) {
			at, failures = next, 0
		} else {
			i, failures = (i+1)%len(moves), failures+1
		}
	}
	return nil
}

// contenders are the settings that never missed, the fastest first. The
// variant's own gives way only to a worthwhile gain.
func (v *subject) contenders() []results.Setting {
	score := func(s results.Setting) float64 {
		if s == v.Own {
			return worthwhile * v.seconds(s)
		}
		return v.seconds(s)
	}
	settings := slices.DeleteFunc(v.jobSettings(), func(s results.Setting) bool { return !v.Tally(s).Clean() || blind(v.Tally(s)) })
	slices.SortStableFunc(settings, func(a, b results.Setting) int { return cmp.Compare(score(a), score(b)) })
	return settings
}

// proven reports whether a contender has had enough trials. Among many close
// to the SLO one will keep it a few times by luck, so each rival that both kept
// and missed it asks for one more, up to twice the usual number.
func (v *subject) proven(s results.Setting) bool {
	fickle := 0
	for _, rival := range v.jobSettings() {
		if t := v.Tally(rival); t[results.Kept] > 0 && missed(t) {
			fickle++
		}
	}
	return v.Tally(s)[results.Kept] >= v.Search.Confirm+min(fickle, v.Search.Confirm)
}

func (v *subject) confirmFastest(ctx context.Context) error {
	for {
		contenders := v.contenders()
		if len(contenders) == 0 || v.proven(contenders[0]) {
			return nil
		}
		if err := v.try(ctx, contenders[0]); err != nil {
			return err
		}
	}
}

// pace slows the gentlest of the jobs that beat the winner but missed the SLO,
// to the highest pace that keeps it.
func (v *subject) pace(ctx context.Context) error {
	const room, deepest, perDoubling = 1.2, 16, 4
	// floor is the throughput that a pace must beat to be of use.
	floor := 0.0
	if contenders := v.contenders(); len(contenders) > 0 {
		floor, _ = v.Throughput(contenders[0])
	}
	floorOf := func(s results.Setting) float64 {
		if deadline := v.variant.SLO["job.seconds"]; deadline > 0 {
			keys, _ := v.Mean(s, "job.keys")
			return max(floor, keys/deadline) / worthwhile
		}
		return floor / worthwhile
	}
	rough := slices.DeleteFunc(v.jobSettings(), func(s results.Setting) bool {
		speed, _ := v.Throughput(s)
		return s.Pace > 0 || !missed(v.Tally(s)) || speed <= room*floorOf(s)
	})
	if len(rough) == 0 {
		return nil
	}
	setting := slices.MinFunc(rough, func(a, b results.Setting) int { return cmp.Compare(v.excess(a), v.excess(b)) })
	speed, _ := v.Throughput(setting)
	low, high := round(max(floorOf(setting), speed/deepest)), round(speed*worthwhile)
	paces := geometric(low, high, high, perDoubling)
	r := rungs{start: max(len(paces)-1-perDoubling, 0), stride: perDoubling / 2}
	for _, setting.Pace = range paces {
		r.settings = append(r.settings, setting)
	}
	_, err := v.climb(ctx, r)
	return err
}

package sim

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/containers/replica"
)

// replicas is a replica of each of a trial's servers. Its methods are those of one.
type replicas []*replica.Replica

func (all replicas) servers() []containers.Server {
	servers := make([]containers.Server, len(all))
	for i, r := range all {
		servers[i] = r
	}
	return servers
}

func (all replicas) CatchUp(ctx context.Context) error {
	return eachOf(ctx, len(all), func(ctx context.Context, i int) error { return all[i].CatchUp(ctx) })
}

// Close passes over those that did not start.
func (all replicas) Close() error {
	var errs []error
	for _, r := range all {
		if r != nil {
			errs = append(errs, r.Close())
		}
	}
	return errors.Join(errs...)
}

// lagWatch follows the lag of whichever replica is furthest behind.
type lagWatch []*replica.Watch

func (all replicas) Watch(ctx context.Context, fail func(error)) (watches lagWatch) {
	for _, r := range all {
		watches = append(watches, r.Watch(ctx, fail))
	}
	return watches
}

func (watches lagWatch) Lag() (lag time.Duration) {
	for _, w := range watches {
		lag = max(lag, w.Lag())
	}
	return lag
}

// Stop raises the first replica's readings to any higher one that another had since the reading before.
func (watches lagWatch) Stop() []replica.Sample {
	worst := slices.Clone(watches[0].Stop())
	for _, w := range watches[1:] {
		for _, sample := range w.Stop() {
			i, _ := slices.BinarySearchFunc(worst, sample.At, func(s replica.Sample, at time.Time) int { return s.At.Compare(at) })
			if i = min(i, len(worst)-1); i >= 0 {
				worst[i].Lag = max(worst[i].Lag, sample.Lag)
			}
		}
	}
	return worst
}

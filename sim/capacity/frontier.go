package capacity

import (
	"context"
	"slices"

	"github.com/contend-lab/contend/results"
)

// frontierJobs are a faster and two slower jobs than the variant's own, less
// those too slow for the deadline. The faster is the tuned one, if there is one.
func (v *subject) frontierJobs() []results.Setting {
	faster := v.Own
	faster.Workers, faster.Pace = min(2*v.Own.Workers, maxWorkers), 2*v.Own.Pace
	if v.Tuning != nil && v.Tuning.Best != nil && *v.Tuning.Best != v.Own {
		faster = *v.Tuning.Best
	}
	jobs := []results.Setting{faster}
	// Beyond the limit the traffic starves the job, which says little of its speed.
	calm := v.Own
	if v.Limit.Holds > 0 {
		calm.Rate = v.Limit.Holds
	}
	speed, ok := v.Throughput(calm)
	for _, slower := range []float64{2, 4} {
		if deadline, set := v.variant.SLO["job.seconds"]; ok && (!set || slower*v.seconds(calm) < deadline) {
			job := v.Own
			job.Pace = round(speed / slower)
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// traceWith finds the highest rate that keeps the SLO beside another job.
func (v *subject) traceWith(job results.Setting) func(context.Context) error {
	return func(ctx context.Context) error {
		r := rungs{start: v.rates.start, stride: rungsPerDoubling / 2}
		for _, s := range v.rates.settings {
			r.settings = append(r.settings, job.WithRate(s.Rate))
		}
		if i := slices.Index(r.settings, job.WithRate(v.Limit.Holds)); i >= 0 {
			r.start = i
		}
		_, err := v.climb(ctx, r)
		return err
	}
}

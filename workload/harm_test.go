package workload

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/scenarios"
)

func TestSlowRequestsDoNotDependOnTheBaselinesTail(t *testing.T) {
	for _, tail := range []time.Duration{2 * time.Millisecond, 5500 * time.Microsecond} {
		synctest.Test(t, func(t *testing.T) {
			// Requests take 2 ms, but 5 ms in the job's first second and 7 ms in its second.
			f := &fake{found: keysUpTo(1), serve: func(f *fake, _ *scenarios.Statement, _ []scenarios.Value) (time.Duration, Reply, error) {
				if now := f.Now(); now >= 3*time.Second {
					return []time.Duration{5, 7, 2}[now/time.Second-3] * time.Millisecond, Reply{}, nil
				} else if now >= 2900*time.Millisecond {
					return tail, Reply{}, nil
				}
				return 2 * time.Millisecond, Reply{}, nil
			}}
			near(t, beside(t, f, planWith(t, anyFind, "job.steps=[{sleep: 2500ms}]"), nil).Metrics, results.Metrics{"harm.slow_requests": 100})
		})
	}
}

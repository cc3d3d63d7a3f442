package workload

import (
	"context"

	"github.com/contend-lab/contend/scenarios"
)

// A connection serves one service level all its life. The level travels in the
// context that it is opened with, so it reaches every shard and every reconnection.
type levelKey struct{}

// LevelOf is the service level of connections opened with the context, or nil.
func LevelOf(ctx context.Context) *scenarios.Level {
	level, _ := ctx.Value(levelKey{}).(*scenarios.Level)
	return level
}

func atLevel(ctx context.Context, level *scenarios.Level) context.Context {
	return context.WithValue(ctx, levelKey{}, level)
}

// ForJob is the context for connections that do the job's work.
func ForJob(ctx context.Context, plan *scenarios.Plan) context.Context {
	if plan.Admission == nil {
		return ctx
	}
	return atLevel(ctx, plan.Admission.Job)
}

// ForAnalytics is the context for connections that answer analytical queries.
func ForAnalytics(ctx context.Context, plan *scenarios.Plan) context.Context {
	if plan.Admission == nil {
		return ctx
	}
	return atLevel(ctx, plan.Admission.Analytics)
}

// flushLevel is the most urgent level that buffers writes. One flush holds the
// locks of them all, and at a lower priority it would keep that level waiting.
func flushLevel(plan *scenarios.Plan) (urgent *scenarios.Level) {
	if plan.Admission == nil {
		return nil
	}
	for i, t := range plan.Transactions {
		level := plan.Admission.Transactions[i]
		for step := range scenarios.Walk(t.Steps) {
			if step.Behind != nil && t.Weight > 0 && (urgent == nil || level.Shares > urgent.Shares) {
				urgent = level
			}
		}
	}
	return urgent
}

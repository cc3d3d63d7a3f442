package sim

import (
	"context"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/workload/mysql"
)

// prioritize prepares a server's resource groups, and records whether they act.
func (t *trial) prioritize(ctx context.Context, server containers.Server) error {
	if !mysql.UsesResourceGroups(t.plan) {
		return nil
	}
	obstacle, err := mysql.ResourceGroups(ctx, server, t.plan)
	if err != nil {
		return err
	}
	if t.out.Metrics["admission.resource_groups"] = 1; obstacle != "" {
		t.out.Metrics["admission.resource_groups"] = 0
		t.warn("Only the admission scheduler enforces the service levels, and no CPU priority: %s.", obstacle)
	}
	return nil
}

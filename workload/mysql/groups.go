package mysql

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/workload"
)

// UsesResourceGroups reports whether some service level has a lower priority than the others.
func UsesResourceGroups(plan *scenarios.Plan) bool {
	return plan.Admission != nil && len(loweredLevels(plan)) > 0
}

func loweredLevels(plan *scenarios.Plan) (levels []*scenarios.Level) {
	for _, level := range plan.Admission.Levels {
		if level.Nice > 0 {
			levels = append(levels, level)
		}
	}
	return levels
}

// joinGroup puts a new connection in its level's resource group, where the server has that group.
func (c *conn) joinGroup(level *scenarios.Level) error {
	if level == nil || level.Nice == 0 {
		return nil
	}
	err := c.command("SET RESOURCE GROUP " + level.ResourceGroup())
	if workload.Is(err, workload.Rejected) {
		return nil // ResourceGroups has said why
	}
	return err
}

// ResourceGroups says why the server cannot give a plan's levels their priority, if
// it cannot. Groups are global, so it creates them only on a server of our own.
func ResourceGroups(ctx context.Context, server containers.Server, plan *scenarios.Plan) (obstacle string, err error) {
	if slices.ContainsFunc(server.Facts().Unenforced, func(line string) bool { return strings.HasPrefix(line, containers.Unconfined) }) {
		return "a resource group would let the server leave its cores, and no control group can hold it", nil
	}
	if server.Facts().MariaDB {
		return "MariaDB has no resource groups", nil
	}
	env := NewEnv(server.Direct())
	defer env.Close()
	c, err := env.open(ctx)
	if err != nil {
		return "", err
	}
	defer c.Close()
	for _, level := range loweredLevels(plan) {
		name := level.ResourceGroup()
		create := fmt.Sprintf("CREATE RESOURCE GROUP %s TYPE = USER THREAD_PRIORITY = %d", name, level.Nice)
		priority := func() ([][]string, error) {
			return c.texts("SELECT thread_priority FROM information_schema.resource_groups WHERE resource_group_name = :name", name)
		}
		found, err := priority()
		if err == nil && len(found) == 0 && server.Facts().Owned {
			if err = c.command(create); err == nil {
				found, err = priority()
			}
		}
		switch {
		case err != nil:
		case len(found) == 0:
			return "contend changes nothing global on your server; to allow it, run " + create, nil
		case found[0][0] != strconv.Itoa(level.Nice):
			return "the server ignores thread priorities unless it has the capability CAP_SYS_NICE", nil
		default:
			err = c.command("SET RESOURCE GROUP " + name)
		}
		if workload.Is(err, workload.Rejected) {
			return "the server says: " + err.Error(), nil
		} else if err != nil {
			return "", err
		}
	}
	return "", nil
}

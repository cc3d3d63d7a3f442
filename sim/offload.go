package sim

import (
	"context"
	"errors"
	"slices"

	"github.com/contend-lab/contend/containers"
	"github.com/contend-lab/contend/containers/cache"
	"github.com/contend-lab/contend/offload"
	"github.com/contend-lab/contend/scenarios"
)

func offloads(plan *scenarios.Plan) bool {
	return plan.Job != nil && plan.Job.FindOn == scenarios.OnOLAP
}

// CheckFaults checks the names of faults, and that some plan has a path to inject them into.
func CheckFaults(faults []string, plans []*scenarios.Plan) error {
	if len(faults) > 0 && !slices.ContainsFunc(plans, offloads) {
		return errors.New("faults are injected into the offload path, but no chosen variant has job.find_on: olap")
	}
	_, err := offload.ParseFaults(faults)
	return err
}

// offloadPath is a pipeline with the folder that it works in.
type offloadPath struct {
	*offload.Pipeline
	folder *cache.Folder
}

func startOffload(ctx context.Context, server containers.Server, config offload.Config) (*offloadPath, error) {
	folder, err := cache.Scratch()
	if err != nil {
		return nil, err
	}
	if !offloads(config.Plan) {
		// The path serves the analytics alone, and needs no queue or consumers.
		jobless := *config.Plan
		jobless.Job, jobless.Spec.Job, config.Faults = nil, nil, nil
		config.Plan = &jobless
	}
	config.Queries = config.Plan.WarehouseSQL()
	config.Source, config.Target, config.Dir, config.Cores = server.Direct(), server.Endpoint(), folder.Path, server.Facts().LabCores
	pipeline, err := offload.Start(ctx, config)
	if err != nil {
		return nil, errors.Join(err, folder.Remove())
	}
	return &offloadPath{pipeline, folder}, nil
}

func (p *offloadPath) close() error { return errors.Join(p.Close(), p.folder.Remove()) }

// verifyOffload checks that the OLAP engine finds the rows that MySQL does.
func verifyOffload(ctx context.Context, server containers.Server, plan *scenarios.Plan) (err error) {
	path, err := startOffload(ctx, server, offload.Config{Plan: plan, Seed: plan.Spec.Seed})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, path.close()) }()
	if _, err := path.Snapshot(ctx); err != nil {
		return err
	}
	return path.Verify(ctx)
}

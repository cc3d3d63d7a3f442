package main

import "github.com/spf13/cobra"

func commands() []*cobra.Command {
	return []*cobra.Command{
		// Scenarios.
		newRunCommand(),
		newCapacityCommand(),
		newListCommand(),
		newCheckCommand(),
		newInitCommand(),
		newSchemaCommand(),
		newLoadCommand(),

		// Results.
		newReportCommand(),
		newCompareCommand(),

		// Locks.
		newExplainCommand(),
		newReplayCommand(),
		newExploreCommand(),

		// The simulator.
		newCalibrateCommand(),
		newPredictCommand(),

		// Servers and workers.
		newWorkerCommand(),
		newCleanCommand(),
	}
}

package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/contend-lab/contend/offload"
	"github.com/contend-lab/contend/report"
	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/sim"
)

type runFlags struct {
	scenario   scenarioFlags
	backend    backendFlags
	trials     int
	faults     []string
	out, junit string
	gate, json bool
}

// maxTrials is the most that a scenario may ask for too.
const maxTrials = 1000

func newRunCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run SCENARIO [CANDIDATE]",
		Short: "Measure a scenario's variants, and write result.json and report.html",
		Long: `Measure a scenario's variants on a real server, in interleaved trials.

SCENARIO is a file or a built-in name. With a second file, the two are measured
side by side as "base" and "candidate", ready for "contend compare".`,
		Example: "  contend run points-expiry\n  contend run billing.yaml --variant inline,offloaded --set traffic.rate=900 --trials 5",
		Args:    cobra.RangeArgs(1, 2),
		RunE:    func(cmd *cobra.Command, args []string) error { return f.run(cmd, args) },
	}
	f.scenario.register(cmd)
	f.backend.register(cmd)
	flags := cmd.Flags()
	flags.IntVar(&f.trials, "trials", 0, "trials of each variant (default: the scenario's, or 3)")
	flags.StringSliceVar(&f.faults, "faults", nil, "inject these `FAULTS` into the offload path: all, or any of "+strings.Join(offload.FaultNames(), ", "))
	flags.StringVar(&f.out, "out", "", "write into this `DIR` (default: a new folder in contend-results)")
	flags.BoolVar(&f.gate, "gate", false, "exit with 3 if a variant misses its SLO")
	flags.StringVar(&f.junit, "junit", "", "write the audits and SLOs to this `FILE` as JUnit XML")
	flags.BoolVar(&f.json, "json", false, "print the result as JSON instead of a table")
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, args []string) error {
	if cmd.Flags().Changed("trials") && (f.trials < 1 || f.trials > maxTrials) {
		return badInput(fmt.Errorf("--trials: got %d, want 1 to %d", f.trials, maxTrials))
	}
	plans, err := f.plans(args)
	if err != nil {
		return err
	}
	if err := sim.CheckFaults(f.faults, plans); err != nil {
		return badInput(fmt.Errorf("--faults: %w", err))
	}
	backend, err := f.backend.open(cmd)
	if err != nil {
		return err
	}
	defer backend.Close()
	result := &results.Result{Size: f.scenario.choice.Size, Started: time.Now().UTC().Truncate(time.Second), Command: repeatCommand(cmd, args)}
	result.Environment.ContendVersion = version()
	dir, err := makeOutputFolder(f.out, plans[0].Spec.Name)
	if err != nil {
		return err
	}
	progress := newProgress(cmd.ErrOrStderr())
	lab := &sim.Lab{Backend: backend, Progress: progress, Faults: f.faults}
	saved := false
	runErr := lab.Run(cmd.Context(), sim.Experiment{Plans: plans, Trials: cmp.Or(f.trials, plans[0].Spec.Trials), Save: func(r *results.Result) error {
		if !saved {
			// An earlier run's report must not stand beside this run's result.
			_ = os.Remove(filepath.Join(dir, report.FileName))
		}
		err := r.Write(dir)
		saved = saved || err == nil
		return err
	}}, result)
	progress.close()
	if !saved {
		_ = os.Remove(dir) // only if it is empty
		return runErr
	}
	err = f.present(cmd, result, dir)
	if runErr != nil {
		return fmt.Errorf("%w\nThe finished trials are kept in %s", runErr, filepath.Join(dir, results.FileName))
	}
	return cmp.Or(err, outcomeError(result.Outcome(f.gate)))
}

// plans resolves one scenario, or two versions of one side by side.
func (f *runFlags) plans(args []string) ([]*scenarios.Plan, error) {
	if len(args) == 1 {
		return f.scenario.plans(args[0])
	}
	var sides [2][]*scenarios.Plan
	for i := range sides {
		var err error
		if sides[i], err = f.scenario.plans(args[i]); err != nil {
			return nil, err
		}
	}
	for i, side := range []string{"base", "candidate"} {
		for _, plan := range sides[i] {
			if plan.Variant = side + "/" + plan.Variant; len(sides[0]) == 1 && len(sides[1]) == 1 {
				plan.Variant = side
			}
		}
	}
	return slices.Concat(sides[0], sides[1]), nil
}

func (f *runFlags) present(cmd *cobra.Command, result *results.Result, dir string) error {
	var err error
	if f.json {
		err = json.NewEncoder(cmd.OutOrStdout()).Encode(result)
	} else {
		err = report.Terminal(cmd.OutOrStdout(), result)
	}
	if f.junit != "" {
		err = errors.Join(err, writeOutput(f.junit, func(w io.Writer) error { return report.JUnit(w, result) }))
	}
	page := filepath.Join(dir, report.FileName)
	if failure := writeOutput(page, func(w io.Writer) error { return report.HTML(w, result) }); failure != nil {
		return errors.Join(err, failure)
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "report:", page)
	return err
}

// makeOutputFolder creates the named folder, or else a new one for the scenario,
// and finds out before the run whether it can be written.
func makeOutputFolder(dir, scenario string) (string, error) {
	if dir == "" {
		name := strings.Map(func(r rune) rune {
			if strings.ContainsRune(`/\:*?"<>| `, r) {
				return '-'
			}
			return r
		}, scenario)
		stem := filepath.Join("contend-results", fmt.Sprintf("%.40s-%s", name, time.Now().Format("20060102-150405")))
		if err := os.MkdirAll(filepath.Dir(stem), 0o755); err != nil {
			return "", fmt.Errorf("%w; choose a folder with --out", err)
		}
		dir = stem
		for n := 2; errors.Is(os.Mkdir(dir, 0o755), os.ErrExist); n++ {
			dir = fmt.Sprint(stem, "-", n)
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", fmt.Errorf("--out: %w", err)
	}
	trial, err := os.CreateTemp(dir, ".probe")
	if err != nil {
		return "", fmt.Errorf("--out: cannot write in %s: %w", dir, errors.Unwrap(err))
	}
	return dir, errors.Join(trial.Close(), os.Remove(trial.Name()))
}

// repeatCommand is the command line less what concerns only this machine or holds a password.
func repeatCommand(cmd *cobra.Command, args []string) []string {
	words := slices.Concat(strings.Fields(cmd.CommandPath()), args)
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		list, isList := flag.Value.(pflag.SliceValue)
		switch {
		case slices.Contains([]string{"out", "junit", "json", "mysqld"}, flag.Name):
		case flag.Name == "dsn":
			words = append(words, "--dsn", "DSN")
		case flag.Value.Type() == "stringArray":
			for _, value := range list.GetSlice() {
				words = append(words, "--"+flag.Name, value)
			}
		case isList:
			words = append(words, "--"+flag.Name, strings.Join(list.GetSlice(), ","))
		default:
			words = append(words, "--"+flag.Name+"="+flag.Value.String())
		}
	})
	return words
}

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/contend-lab/contend/scenarios"
)

// outline is what list and check say of a scenario.
type outline struct {
	Name        string           `json:"name"`
	Description string           `json:"description,omitempty"`
	Sizes       []string         `json:"sizes,omitempty"`
	Variants    []variantOutline `json:"variants"`
}

type variantOutline struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitempty"`
	Default     bool           `json:"default"`
	Plan        scenarios.Spec `json:"plan"`
}

// outlineOf checks the chosen variants, or else all, and describes them.
func outlineOf(name string, f scenarioFlags) (outline, error) {
	if len(f.variants) == 0 {
		f.variants = []string{"all"}
	}
	scenario, err := scenarios.Open(name)
	if err != nil {
		return outline{}, err
	}
	plans, err := f.plansOf(scenario)
	if err != nil {
		return outline{}, err
	}
	if f.choice.Size == "" {
		for _, f.choice.Size = range scenario.Sizes() {
			if _, err := f.plansOf(scenario); err != nil {
				return outline{}, fmt.Errorf("%w (at --size %s)", err, f.choice.Size)
			}
		}
	}
	defaults, err := scenario.DefaultVariants()
	o := outline{Name: plans[0].Spec.Name, Description: plans[0].Spec.Description, Sizes: scenario.Sizes()}
	for _, plan := range plans {
		o.Variants = append(o.Variants, variantOutline{plan.Variant, plan.Description, slices.Contains(defaults, plan.Variant), plan.Spec})
	}
	return o, err
}

func (o outline) write(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, strings.TrimSuffix(o.Name+": "+o.Description, ": "))
	for _, v := range o.Variants {
		mark := " "
		if v.Default {
			mark = "*"
		}
		fmt.Fprintf(w, "  %s %s\t%s\n", mark, v.Name, v.Description)
	}
	if len(o.Sizes) > 0 {
		fmt.Fprintln(w, "    sizes:", strings.Join(o.Sizes, ", "))
	}
	fmt.Fprintln(w)
	return w.Flush()
}

func newListCommand() *cobra.Command {
	var asJSON, source bool
	cmd := &cobra.Command{
		Use:       "list [SCENARIO...]",
		Short:     "List the built-in scenarios and their variants",
		Example:   "  contend list\n  contend list points-expiry --source > mine.yaml",
		ValidArgs: scenarios.Builtins(),
		RunE: func(cmd *cobra.Command, names []string) error {
			out := cmd.OutOrStdout()
			if source {
				if len(names) != 1 {
					return badInput(fmt.Errorf("--source needs the name of one scenario: %s", strings.Join(scenarios.Builtins(), ", ")))
				}
				text, err := scenarios.Source(names[0])
				if err == nil {
					_, err = out.Write(text)
				}
				return err
			}
			if len(names) == 0 {
				names = scenarios.Builtins()
			}
			outlines := make([]outline, len(names))
			for i, name := range names {
				var err error
				if outlines[i], err = outlineOf(name, scenarioFlags{}); err != nil {
					return err
				}
			}
			if asJSON {
				return json.NewEncoder(out).Encode(outlines)
			}
			for _, o := range outlines {
				if err := o.write(out); err != nil {
					return err
				}
			}
			_, err := fmt.Fprintln(out, "* runs unless --variant names others")
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&source, "source", false, "print the scenario's file, to start your own from")
	cmd.MarkFlagsMutuallyExclusive("json", "source")
	return cmd
}

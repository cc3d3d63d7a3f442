package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

func newCheckCommand() *cobra.Command {
	var (
		f      scenarioFlags
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "check SCENARIO",
		Short: "Validate a scenario's variants and sizes, without a server",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			o, err := outlineOf(args[0], f)
			if err != nil {
				return err
			}
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(o)
			}
			var names []string
			for _, v := range o.Variants {
				names = append(names, v.Name)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s: ok (%s)\n", o.Name, strings.Join(names, ", "))
			return err
		},
	}
	f.register(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the scenario's outline and each variant's resolved plan as JSON")
	return cmd
}

package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/contend-lab/contend/scenarios/draft"
	"github.com/contend-lab/contend/workload/mysql/survey"
)

type initFlags struct {
	dsn, schema, database, job, out string
	force                           bool
}

func newInitCommand() *cobra.Command {
	var f initFlags
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Draft a scenario from a live database or a schema dump",
		Long: `Draft a scenario that runs as it stands: tables, generators, traffic and, with --job,
a batched job in three variants. A server is only read, and no row value reaches the draft.`,
		Example: `  contend init --dsn 'reader@tcp(db:3306)/shop' --out shop.yaml
  contend init --schema dump.sql --job 'DELETE FROM carts WHERE ends_on < CURDATE()' --out shop.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.dsn, "dsn", "", "read the database that this names (or CONTEND_DSN)")
	flags.StringVar(&f.schema, "schema", "", "read mysqldump's output from this `FILE`, or - for standard input")
	flags.StringVar(&f.database, "database", "", "draft the database with this `NAME`, where the DSN names none or the dump holds several")
	flags.StringVar(&f.job, "job", "", "turn this DELETE or UPDATE `STATEMENT` into a batched job")
	flags.StringVar(&f.out, "out", "", "write to this new `FILE` instead of standard output")
	flags.BoolVar(&f.force, "force", false, "let --out replace a file")
	cmd.MarkFlagsMutuallyExclusive("dsn", "schema")
	return cmd
}

func (f *initFlags) run(cmd *cobra.Command) error {
	if cmd.Flags().Changed("job") && strings.TrimSpace(f.job) == "" {
		return badInput(errors.New("--job: got nothing, want a DELETE or an UPDATE"))
	}
	if existing, err := os.Stat(f.out); err == nil && existing.Mode().IsRegular() {
		if schema, err := os.Stat(f.schema); err == nil && os.SameFile(existing, schema) {
			return badInput(fmt.Errorf("--out: %s is the dump; name another file", f.out))
		}
		if !f.force {
			return badInput(fmt.Errorf("--out: %s exists; name another file, or add --force to replace it", f.out))
		}
	}
	source, err := f.read(cmd)
	if err != nil {
		return err
	}
	text, mistake := draft.Write(source, draft.Options{Job: f.job, Now: time.Now()})
	if text == nil {
		return mistake
	}
	write := func(w io.Writer) error {
		_, err := w.Write(text)
		return err
	}
	if f.out == "" {
		err = write(cmd.OutOrStdout())
	} else {
		err = writeOutput(f.out, write)
	}
	if err != nil {
		return err
	}
	if mistake != nil {
		return fmt.Errorf("%w\nThe draft is written, but needs that mended before it runs", mistake)
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "drafted %s; read the lines marked Guess, then: contend run %s\n", source.Name, cmp.Or(f.out, "FILE"))
	return nil
}

func (f *initFlags) read(cmd *cobra.Command) (*draft.Source, error) {
	switch f.schema {
	case "":
		endpoint, err := dsnEndpoint(f.dsn)
		if err != nil || endpoint.DSN == "" {
			return nil, badInput(cmp.Or(err, errors.New("give --dsn DSN for a live database, or --schema FILE for a dump")))
		}
		return survey.Read(cmd.Context(), endpoint, f.database)
	case "-":
		return draft.ReadDump("stdin", cmd.InOrStdin(), f.database)
	}
	file, err := os.Open(f.schema)
	if err != nil {
		return nil, badInput(fmt.Errorf("--schema: %w", err))
	}
	defer file.Close()
	return draft.ReadDump(f.schema, file, f.database)
}

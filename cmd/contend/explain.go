package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/contend-lab/contend/report/locktext"
	"github.com/contend-lab/contend/results/deadlock"
)

func newExplainCommand() *cobra.Command {
	var asJSON bool
	var top uint
	cmd := &cobra.Command{
		Use:   "explain [FILE...]",
		Short: "Say in plain words what an InnoDB deadlock report means",
		Long: `Explain reads the output of SHOW ENGINE INNODB STATUS, or an error log with any number of
deadlocks, from files or standard input. It describes each cycle, names its pattern and the
usual cures, and groups repeats.`,
		Example: `  mysql -e 'SHOW ENGINE INNODB STATUS' | contend explain
  contend explain /var/log/mysql/error.log --json`,
		RunE: func(cmd *cobra.Command, files []string) error {
			if len(files) == 0 {
				files = []string{"-"}
				if in, ok := cmd.InOrStdin().(*os.File); ok && term.IsTerminal(int(in.Fd())) {
					fmt.Fprintln(cmd.ErrOrStderr(), "Paste the report, and end with Ctrl-D.")
				}
			}
			var tally deadlock.Tally
			stream := newDeadlockStream(cmd.OutOrStdout())
			err := readDeadlocks(cmd, files, func(d *deadlock.Deadlock) error {
				if tally.Add(d); asJSON {
					return stream.add(d)
				}
				return nil
			})
			if err != nil {
				return err
			}
			if asJSON {
				err = stream.end(&tally)
			} else {
				err = locktext.Explain(cmd.OutOrStdout(), &tally, int(top))
			}
			if err == nil && tally.Count == 0 {
				return badInput(fmt.Errorf("no deadlock report in %s. Give the LATEST DETECTED DEADLOCK section of "+
					"SHOW ENGINE INNODB STATUS, or an error log written with innodb_print_all_deadlocks=ON. "+
					"Lock wait timeouts and metadata-lock deadlocks leave no report", inputNames(files)))
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "write every deadlock and the groups as JSON")
	cmd.Flags().UintVar(&top, "top", 20, "how many groups to describe")
	return cmd
}

func inputNames(files []string) string {
	switch {
	case len(files) > 1:
		return fmt.Sprintf("the %d files", len(files))
	case files[0] == "-":
		return "standard input"
	}
	return files[0]
}

// readDeadlocks parses on one core while found runs on another.
func readDeadlocks(cmd *cobra.Command, files []string, found func(*deadlock.Deadlock) error) error {
	const batchSize = 64
	batches := make(chan []*deadlock.Deadlock, 4)
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	var readErr error
	go func() {
		defer close(batches)
		var batch []*deadlock.Deadlock
		send := func() {
			select {
			case batches <- batch:
			case <-ctx.Done():
			}
			batch = nil
		}
		for i := 0; i < len(files) && readErr == nil; i++ {
			readErr = readDeadlockFile(cmd.InOrStdin(), files[i], func(d *deadlock.Deadlock) error {
				if batch = append(batch, d); len(batch) == batchSize {
					send()
				}
				return ctx.Err()
			})
		}
		send()
	}()
	for {
		select {
		case <-ctx.Done():
			// A read from a terminal cannot be interrupted, so it is left behind.
			return context.Cause(ctx)
		case batch, more := <-batches:
			if !more {
				return readErr
			}
			for _, d := range batch {
				if err := found(d); err != nil {
					return err
				}
			}
		}
	}
}

func readDeadlockFile(stdin io.Reader, name string, found func(*deadlock.Deadlock) error) error {
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return badInput(err)
		}
		defer file.Close()
		stdin = file
	}
	if err := deadlock.Read(stdin, found); err != nil {
		return badInput(err)
	}
	return nil
}

// deadlockStream writes the JSON document a deadlock at a time, so that a log
// of any size needs no more memory than one of them.
type deadlockStream struct {
	out     *bufio.Writer
	encoder *json.Encoder
	started bool
}

func newDeadlockStream(w io.Writer) *deadlockStream {
	s := &deadlockStream{out: bufio.NewWriterSize(w, 256<<10)}
	s.encoder = json.NewEncoder(s.out)
	s.encoder.SetEscapeHTML(false)
	fmt.Fprintln(s.out, `{"deadlocks": [`)
	return s
}

func (s *deadlockStream) add(d *deadlock.Deadlock) error {
	if s.started {
		fmt.Fprint(s.out, ",")
	}
	s.started = true
	return s.encoder.Encode(d)
}

func (s *deadlockStream) end(tally *deadlock.Tally) error {
	fmt.Fprintf(s.out, `], "deadlock_count": %d, "ungrouped": %d, "groups": `, tally.Count, tally.Ungrouped)
	if err := s.encoder.Encode(tally.Groups()); err != nil {
		return err
	}
	fmt.Fprintln(s.out, "}")
	return s.out.Flush()
}

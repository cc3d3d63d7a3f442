package offload

import (
	"fmt"
	"os"
	"os/exec"

	"github.com/contend-lab/contend/containers/proc"
	"github.com/contend-lab/contend/offload/internal/child"
)

// The only argument of a child. It looks like a flag so that a program without
// RunIfChild refuses it, rather than do its usual work a second time.
const (
	roleEngine   = "--offload-child=engine"
	roleConsumer = "--offload-child=consumer"
)

// RunIfChild returns at once, unless this process is one of a pipeline's: then it
// plays its part and exits. Call it first in main, and in the TestMain of any
// package that starts a pipeline.
func RunIfChild() {
	if len(os.Args) != 2 {
		return
	}
	var err error
	switch os.Args[1] {
	case roleEngine:
		e := new(engine)
		serve(os.Stdin, os.Stdout, e.handle)
		err = e.close()
	case roleConsumer:
		err = consumeForParent(os.Stdin)
	default:
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// startChild runs this program again. All that the child needs, secrets
// included, reaches it through its input.
func startChild(role string, options proc.Options, log string) (*child.Process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, role)
	// Some programs choose what to be by their name.
	cmd.Args[0] = os.Args[0]
	return child.Start(cmd, options, log)
}

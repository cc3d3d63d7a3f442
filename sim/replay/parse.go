package replay

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/contend-lab/contend/results/transcript"
	"github.com/contend-lab/contend/scenarios/document"
)

const maxSessions = 64

// ReadFile reads a case from a file.
func ReadFile(path string) (*Case, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, document.MaxBytes+1))
	if err != nil {
		return nil, err
	}
	return Parse(path, text)
}

// Parse reads a case in JSON or YAML. Its errors are *document.Error.
func Parse(file string, text []byte) (*Case, error) {
	root, err := document.Parse(file, "", text)
	if err != nil {
		return nil, err
	}
	c := &Case{source: root}
	if err := (document.Decoder{}).Decode(root, &c.Script); err != nil {
		return nil, err
	}
	c.Name = cmp.Or(c.Name, strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)))
	if len(c.Steps) == 0 {
		return nil, root.Nearest("steps").Errorf("got none, want at least one step")
	}
	if i := slices.Index(c.Setup, ""); i >= 0 {
		return nil, c.mistake("setup", i, "the statement is empty; remove it")
	}
	if i := slices.IndexFunc(c.Steps, func(s Step) bool { return s.SQL == "" || s.Session == "" }); i >= 0 {
		return nil, c.mistake("steps", i, "session and sql must not be empty")
	}
	if n := len(c.sessions()); n > maxSessions {
		return nil, root.Nearest("steps").Errorf("got %d sessions, want at most %d", n, maxSessions)
	}
	if err := cmp.Or(c.check(c.Expect, root.Get("expect")), c.check(c.ExpectMariaDB, root.Get("expect_mariadb"))); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Case) check(e *Expect, node *document.Node) error {
	switch {
	case e == nil:
		return nil
	case e.Victim != nil && e.Outcome == transcript.None:
		return node.Nearest("victim").Errorf("the outcome none has no victim; write null")
	case e.Victim != nil && !slices.Contains(c.sessions(), *e.Victim):
		return node.Get("victim").Want("one of the sessions " + strings.Join(c.sessions(), ", "))
	}
	for _, step := range e.BlockedSteps {
		if step < 0 || step >= len(c.Steps) {
			return node.Nearest("blocked_steps").Errorf("got %d, want 0 to %d; steps count from 0 here", step, len(c.Steps)-1)
		}
	}
	// An empty list is a claim that nothing waits, unlike an absent one.
	if blocked := node.Get("blocked_steps"); blocked != nil && blocked.Kind == document.List && e.BlockedSteps == nil {
		e.BlockedSteps = []int{}
	}
	return nil
}

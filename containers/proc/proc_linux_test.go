package proc

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// A pipe reaches its end only when every process that holds it has gone.
func TestGrandchildrenDieWhenTheOwnerIsKilled(t *testing.T) {
	if os.Getenv("CONTEND_TEST_OWNER") != "" {
		child := exec.Command("sh", "-c", "sleep 600 & echo started; wait")
		child.Stdout = os.Stdout
		if p, err := Start(child, Options{Nice: 1}); err == nil {
			_ = p.Wait()
		}
		return
	}
	read, write, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	owner := exec.Command(os.Args[0], "-test.run", t.Name())
	owner.Env, owner.Stdout = append(os.Environ(), "CONTEND_TEST_OWNER=1"), write
	if err := owner.Start(); err != nil {
		t.Fatal(err)
	}
	write.Close()
	if line, err := bufio.NewReader(read).ReadString('\n'); line != "started\n" {
		t.Errorf("got %q, %v", line, err)
	}
	_ = owner.Process.Kill()
	_ = owner.Wait()
	_ = read.SetReadDeadline(time.Now().Add(time.Minute))
	if _, err := io.ReadAll(read); err != nil {
		t.Errorf("something outlived its owner: %v", err)
	}
}

func allowedCores(t *testing.T, statusFiles string) map[string]bool {
	files, _ := filepath.Glob(statusFiles)
	lists := map[string]bool{}
	for _, file := range files {
		if status, err := os.ReadFile(file); err == nil {
			_, rest, _ := strings.Cut(string(status), "Cpus_allowed_list:")
			lists[strings.Fields(rest)[0]] = true
		}
	}
	if len(lists) == 0 {
		t.Fatalf("nothing at %s", statusFiles)
	}
	return lists
}

func TestPlacement(t *testing.T) {
	cores := Cores()
	first, last := cores[:1], cores[len(cores)-1:]
	before := fmt.Sprint(allowedCores(t, "/proc/self/status"))
	undo, err := PinSelf(first)
	if err != nil {
		t.Fatal(err)
	}
	defer undo()
	if got := allowedCores(t, "/proc/self/task/*/status"); len(got) != 1 || !got[fmt.Sprint(first[0])] || len(Cores()) != len(cores) {
		t.Errorf("our threads may use %v, want %v", got, first)
	}

	child, err := Start(exec.Command("sleep", "600"), Options{Nice: 19, Cores: last})
	if err != nil {
		t.Fatal(err)
	}
	defer child.Kill()
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", child.PID()))
	if got := allowedCores(t, fmt.Sprintf("/proc/%d/status", child.PID())); !got[fmt.Sprint(last[0])] || strings.Fields(string(stat))[18] != "19" {
		t.Errorf("the child may use %v, and its stat is %s", got, stat)
	}

	undo()
	if after := fmt.Sprint(allowedCores(t, "/proc/self/status")); after != before {
		t.Errorf("after undo we may use %s, want %s", after, before)
	}
}

func TestUsageIsFinerThanATick(t *testing.T) {
	first, err := Usage(os.Getpid())
	second, _ := Usage(os.Getpid())
	if spent := second.CPU - first.CPU; err != nil || spent <= 0 || spent%(10*time.Millisecond) == 0 || !first.HasDisk {
		t.Errorf("got %+v, then %+v, %v", first, second, err)
	}
}

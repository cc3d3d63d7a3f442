package queue

import (
	"strings"
	"testing"
	"time"
)

func TestAScenarioTooLargeForTheQueueIsRefusedOnlyForRemoteWorkers(t *testing.T) {
	endpoint, stop, err := Embed(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	job := Job{Run: "large", Spec: make([]byte, 1<<20), AckWait: time.Second}
	if _, err := Dispatch(t.Context(), endpoint, job, 1, true, nil); err == nil || !strings.Contains(err.Error(), "max_payload") {
		t.Errorf("for remote workers: got %v", err)
	}
	local, err := Dispatch(t.Context(), endpoint, job, 1, false, nil)
	if err != nil {
		t.Fatal(err)
	}
	if err := local.Close(); err != nil {
		t.Error(err)
	}
}

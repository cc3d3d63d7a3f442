package docker

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/contend-lab/contend/containers/docker/dockertest"
	"github.com/contend-lab/contend/containers/internal/ownedtest"
)

const testImage = "contend-test-mysql:local"

func TestMain(m *testing.M) {
	if image := os.Getenv(ownedtest.OwnerVariable); image != "" {
		ownedtest.Own(Open(context.Background(), image, func(string) {}))
		return
	}
	m.Run()
}

// useEngine makes sure that an engine answers and has the test image.
func useEngine(t *testing.T) {
	dockertest.Engine(t)
	dockertest.ImportServer(t, testImage)
}

// leftOver lists the containers of the test image, running or not.
func leftOver(t *testing.T) []string {
	ids, err := exec.Command("docker", "ps", "--all", "--quiet", "--filter", fmt.Sprint("ancestor=", testImage)).Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Fields(string(ids))
}

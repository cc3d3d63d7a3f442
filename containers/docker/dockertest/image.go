package dockertest

import (
	_ "embed" // for the script
	"os/exec"
	"testing"

	"github.com/contend-lab/contend/containers/proc"
	"github.com/contend-lab/contend/containers/servertest"
)

//go:embed import-image.sh
var importImage string

// ImportServer makes an image of the pinned MySQL, which needs no registry, and
// removes it with the test.
func ImportServer(t *testing.T, image string) {
	script := exec.Command("sh", "-c", importImage, "import-image", servertest.Mysqld(t, servertest.Default), image)
	if _, err := proc.Run(t.Context(), script); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = exec.Command("docker", "rmi", image).Run() })
}

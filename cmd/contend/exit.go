package main

import (
	"errors"

	"github.com/contend-lab/contend/scenarios"
)

// The exit codes. Where several apply, exitInvariant outranks exitRegression,
// which outranks exitInconclusive.
const (
	exitDone         = 0
	exitCouldNotRun  = 1
	exitBadInput     = 2
	exitRegression   = 3
	exitInvariant    = 4
	exitInconclusive = 5
)

// exitError is an error that chooses the process's exit code.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string { return e.err.Error() }
func (e exitError) Unwrap() error { return e.err }

func badInput(err error) error { return exitError{exitBadInput, err} }

func exitCode(err error) int {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	if _, ok := errors.AsType[*scenarios.Error](err); ok {
		return exitBadInput
	}
	return exitCouldNotRun
}

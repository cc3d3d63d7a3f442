package report

import (
	"encoding/xml"
	"io"

	"github.com/contend-lab/contend/results"
	"github.com/contend-lab/contend/results/compare"
)

// JUnit writes a run's audits, validity and SLOs as JUnit XML.
func JUnit(w io.Writer, r *results.Result) error {
	if r.Predicted != nil {
		return junit(w, "contend predict "+r.Scenario, r.Checks(true), []string{predictedDoubt})
	}
	return junit(w, "contend run "+r.Scenario, r.Checks(true), nil)
}

// GateJUnit writes a comparison's findings as JUnit XML.
func GateJUnit(w io.Writer, v *compare.Verdict) error {
	return junit(w, "contend compare", v.Checks(), append(each(v.Differences, differenceInWords), v.Notes...))
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Cases    []junitCase `xml:"testcase"`
	Output   string      `xml:"system-out,omitempty"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Type    string `xml:"type,attr"`
	Message string `xml:"message,attr"`
}

func junit(w io.Writer, name string, checks []results.Check, notes []string) error {
	suite := junitSuite{Name: name, Tests: len(checks)}
	for _, note := range notes {
		suite.Output += note + "\n"
	}
	for _, check := range checks {
		c := junitCase{Class: check.Variant, Name: check.Name, Output: check.Reason}
		problem := &junitProblem{check.Outcome.String(), check.Reason}
		switch check.Outcome {
		case results.Fail, results.Broken:
			c.Failure = problem
			suite.Failures++
		case results.Inconclusive:
			// An error and not a skip, which CI servers show as green.
			c.Error = problem
			suite.Errors++
		}
		suite.Cases = append(suite.Cases, c)
	}
	data, err := xml.MarshalIndent(struct {
		XMLName xml.Name   `xml:"testsuites"`
		Suite   junitSuite `xml:"testsuite"`
	}{Suite: suite}, "", "  ")
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, xml.Header+string(data)+"\n")
	return err
}

package compare

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/contend-lab/contend/results"
)

// Difference is a circumstance that is not the same on both sides. An empty
// value was not recorded.
type Difference struct {
	What      string `json:"what"`
	Base      string `json:"base"`
	Candidate string `json:"candidate"`
}

// RunDifferences lists how two runs differ in scenario, hardware and server.
func RunDifferences(base, candidate *results.Result) []Difference {
	return Differences("", circumstances(base), circumstances(candidate))
}

func circumstances(r *results.Result) map[string]string {
	e := r.Environment
	facts := map[string]string{
		"scenario":         r.Scenario,
		"size":             r.Size,
		"backend":          e.Backend,
		"server version":   e.ServerVersion,
		"contend version":  e.ContendVersion,
		"platform":         e.Platform,
		"CPU model":        e.CPUModel,
		"unenforced rules": strings.Join(e.Unenforced, "; "),
	}
	if e.Cores > 0 {
		facts["cores"] = strconv.Itoa(e.Cores)
	}
	if e.MemoryBytes > 0 {
		facts["memory"] = results.UnitBytes.Format(float64(e.MemoryBytes))
	}
	return facts
}

// Differences lists how the pair's server settings and plans differ.
func (p Pair) Differences() []Difference {
	all := Differences("server setting ", p.Base.ServerSettings, p.Candidate.ServerSettings)
	if len(p.Base.Plan) == 0 || len(p.Candidate.Plan) == 0 {
		return all
	}
	for _, d := range Differences("plan", flatten(p.Base.Plan), flatten(p.Candidate.Plan)) {
		if d.Base != p.Base.Name || d.Candidate != p.Candidate.Name {
			all = append(all, d)
		}
	}
	return all
}

// Differences lists, in order and behind a prefix, the keys whose values differ.
func Differences(prefix string, base, candidate map[string]string) []Difference {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(base)), maps.Keys(candidate))
	slices.Sort(keys)
	var all []Difference
	for _, key := range slices.Compact(keys) {
		if base[key] != candidate[key] {
			all = append(all, Difference{prefix + key, base[key], candidate[key]})
		}
	}
	return all
}

// flatten maps the path of each value in a plan, such as ".job.steps[0]", to its text.
func flatten(plan json.RawMessage) map[string]string {
	decoder := json.NewDecoder(bytes.NewReader(plan))
	decoder.UseNumber()
	var root any
	if err := decoder.Decode(&root); err != nil {
		return map[string]string{"": string(plan)}
	}
	leaves := map[string]string{}
	var walk func(path string, node any)
	walk = func(path string, node any) {
		switch node := node.(type) {
		case nil:
		case map[string]any:
			for key, child := range node {
				walk(path+"."+key, child)
			}
		case []any:
			for i, child := range node {
				walk(fmt.Sprintf("%s[%d]", path, i), child)
			}
		default:
			leaves[path] = fmt.Sprint(node)
		}
	}
	walk("", root)
	return leaves
}

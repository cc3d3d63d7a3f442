package compare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/contend-lab/contend/results"
)

// Pair is a candidate and the variant that it is judged against.
type Pair struct{ Base, Candidate *results.Variant }

// Selection chooses what to compare. Its zero value pairs variants by name.
type Selection struct {
	// Base and Candidate name one pair. They are set together.
	Base, Candidate string
	// Only limits pairing by name to these variants.
	Only []string
}

// pairs finds the pairs, and the variants left without a partner. Within one
// result "base" goes with "candidate" and "base/NAME" with "candidate/NAME";
// between two, a variant goes with its namesake.
func (s Selection) pairs(base, candidate *results.Result) (pairs []Pair, alone []string, err error) {
	if s.Base != "" {
		pair := Pair{base.Variant(s.Base), candidate.Variant(s.Candidate)}
		switch {
		case pair.Base == nil:
			return nil, nil, fmt.Errorf("no variant %q to use as the base; there are: %s", s.Base, names(base))
		case pair.Candidate == nil:
			return nil, nil, fmt.Errorf("no variant %q to use as the candidate; there are: %s", s.Candidate, names(candidate))
		case pair.Base == pair.Candidate:
			return nil, nil, fmt.Errorf("%q is both the base and the candidate; name two variants", s.Base)
		}
		return []Pair{pair}, nil, nil
	}
	matched := map[*results.Variant]bool{}
	var shared []string
	for i := range candidate.Variants {
		v := &candidate.Variants[i]
		name, partner := v.Name, v.Name
		if base == candidate {
			side, rest, _ := strings.Cut(v.Name, "/")
			if side != "candidate" {
				continue
			}
			name, partner = rest, "base"+strings.TrimPrefix(v.Name, side)
		}
		if other := base.Variant(partner); other != nil {
			matched[v], matched[other] = true, true
			shared = append(shared, name)
			if len(s.Only) == 0 || slices.Contains(s.Only, name) {
				pairs = append(pairs, Pair{other, v})
			}
		}
	}
	switch {
	case len(shared) == 0 && base == candidate:
		return nil, nil, fmt.Errorf("name the two variants to compare with --base and --candidate; there are: %s", names(base))
	case len(shared) == 0:
		return nil, nil, fmt.Errorf("the results share no variant (%s against %s); name one of each with --base and --candidate",
			names(base), names(candidate))
	}
	for _, name := range s.Only {
		if !slices.Contains(shared, name) {
			return nil, nil, fmt.Errorf("no variant %q on both sides; there are: %s", name, strings.Join(shared, ", "))
		}
	}
	for _, r := range slices.Compact([]*results.Result{base, candidate}) {
		for i := range r.Variants {
			if v := &r.Variants[i]; !matched[v] && len(s.Only) == 0 {
				alone = append(alone, v.Name)
			}
		}
	}
	return pairs, alone, nil
}

func names(r *results.Result) string {
	var all []string
	for _, v := range r.Variants {
		all = append(all, v.Name)
	}
	return strings.Join(all, ", ")
}

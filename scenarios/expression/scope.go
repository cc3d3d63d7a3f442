package expression

import (
	"hash/fnv"
	"math/rand/v2"
	"reflect"

	"github.com/expr-lang/expr/vm"
)

// Constant is a named value that every scope starts with.
type Constant struct {
	// SQL is what a statement receives, and Computed what arithmetic sees. They
	// differ for a number in quotes, which may be meant as either.
	SQL, Computed Value
}

// Scope holds the variables of one row, request or batch. It is not safe for
// concurrent use: each worker keeps its own and resets it.
type Scope struct {
	constants map[string]Constant
	// visible is what expressions see. exact overrides it for SQL, and is mostly
	// empty, which makes it free to search.
	visible map[string]any
	exact   map[string]Value
	changed []string

	seed, index uint64
	source      rand.PCG
	random      *rand.Rand
	machine     vm.VM
}

// scopeName is how generators reach their scope. Users cannot write it.
const scopeName = "<scope>"

// NewScope returns a scope that holds only the constants.
func NewScope(seed uint64, constants map[string]Constant) *Scope {
	s := &Scope{constants: constants, seed: seed, exact: map[string]Value{}}
	s.random = rand.New(&s.source)
	s.visible = map[string]any{scopeName: s}
	return s
}

// reveal makes a name visible to expressions, and reports whether it has a value.
// A constant becomes so at its first use: most scopes use few of a scenario's many.
func (s *Scope) reveal(name string) bool {
	if _, ok := s.visible[name]; ok {
		return true
	}
	c, ok := s.constants[name]
	if ok {
		if s.visible[name] = c.Computed; !reflect.DeepEqual(c.Computed, c.SQL) {
			s.exact[name] = c.SQL
		}
	}
	return ok
}

// Reset forgets all variables, and moves to an index in every random stream.
func (s *Scope) Reset(index uint64) {
	for _, name := range s.changed {
		delete(s.visible, name)
		delete(s.exact, name)
	}
	s.changed = s.changed[:0]
	s.index = index
}

// Index is the scope's position in the random streams.
func (s *Scope) Index() uint64 { return s.index }

// Seek moves to an index in the random streams and keeps the variables.
func (s *Scope) Seek(index uint64) { s.index = index }

// Set gives a variable a value until the next Reset.
func (s *Scope) Set(name string, v Value) {
	known := len(s.visible)
	if d, ok := v.(Decimal); ok {
		s.visible[name], s.exact[name] = d.number(), v
	} else {
		s.visible[name] = v
		delete(s.exact, name)
	}
	if len(s.visible) > known {
		s.changed = append(s.changed, name)
	} else if _, constant := s.constants[name]; constant {
		s.changed = append(s.changed, name)
	}
}

// Get returns a variable as SQL should receive it.
func (s *Scope) Get(name string) (Value, bool) {
	if v, ok := s.exact[name]; ok {
		return v, true
	}
	if v, ok := s.visible[name]; ok {
		return v, true
	}
	c, ok := s.constants[name]
	return c.SQL, ok
}

// Random returns the numbers of a stream at the scope's index. They are good
// until the scope is next used.
func (s *Scope) Random(stream Stream) *rand.Rand {
	a := Mix(s.seed, uint64(stream))
	s.source.Seed(Mix(a, s.index), Mix(s.index, a))
	return s.random
}

// Stream names a sequence of random values. Every random value is a function
// of a seed, a stream and an index, and of nothing else.
type Stream uint64

// NewStream returns the stream with a name.
func NewStream(name string) Stream {
	h := fnv.New64a()
	h.Write([]byte(name))
	return Stream(h.Sum64())
}

// Mix scrambles two numbers into one, with SplitMix64's finalizer.
func Mix(a, b uint64) uint64 {
	scramble := func(x uint64) uint64 {
		x += 0x9e3779b97f4a7c15
		x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
		x = (x ^ x>>27) * 0x94d049bb133111eb
		return x ^ x>>31
	}
	return scramble(scramble(a) + b)
}

package locktable

// Mode is a kind of lock. InnoDB's next-key lock is a Gap beside a Shared or an Exclusive.
type Mode uint8

// The modes.
const (
	Shared Mode = iota
	Exclusive
	// Gap keeps inserts out, and never waits.
	Gap
	// Insert is the intention to insert, for which nobody waits.
	Insert
	// Fresh is the implicit lock on a row that its holder has inserted.
	Fresh
	// The intentions let a scan that locks a whole index meet the holders of single rows.
	IntendShared
	IntendExclusive
	// Modes is the number of modes.
	Modes
)

// Rows is a set among the rows that share a key, a bit for each rank.
type Rows uint64

// AllRows includes FreshRow, the place of rows that are not committed yet.
const (
	AllRows  Rows = 1<<64 - 1
	FreshRow Rows = 1 << 63
)

// waitsFor reports whether a request in this mode conflicts with another's lock.
func (m Mode) waitsFor(other Mode) bool {
	switch m {
	case Shared:
		return other == Exclusive || other == Fresh || other == IntendExclusive
	case Exclusive:
		return other != Gap && other != Insert
	case Insert:
		return other == Gap
	case IntendShared:
		return other == Exclusive
	case IntendExclusive:
		return other == Exclusive || other == Shared
	default:
		return false
	}
}

// covers reports whether a lock in this mode makes one in the other needless.
// An intention to insert is checked anew each time.
func (m Mode) covers(other Mode) bool {
	return m == other && m != Insert || m == Exclusive && other == Shared
}

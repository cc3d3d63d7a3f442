package deadlock

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"
)

// shapeLimit is how much of a normalised statement tells it from others.
const shapeLimit = 400

// conclude derives all that the text does not state outright.
func (d *Deadlock) conclude(victim *int) {
	if victim != nil && (*victim < 1 || d.TooDeep && d.Numbered(*victim) == nil) {
		d.RolledBackAsPrinted = victim
	} else {
		d.RolledBack = victim
	}
	if d.Transactions == nil {
		d.Transactions = []Transaction{}
	}
	d.Waits, d.Tables, d.Indexes = make([]Wait, 0, len(d.Transactions)), []string{}, []string{}
	for i := range d.Transactions {
		t := &d.Transactions[i]
		t.shape = Normalize(t.SQL, shapeLimit)
		d.link(t)
		if t.Wants == nil {
			continue
		}
		wait := Wait{Transaction: t.Number, Table: t.Wants.Table, Partition: t.Wants.Partition}
		d.Tables = append(d.Tables, wait.Table)
		if t.Wants.Index != "" {
			wait.Index = &t.Wants.Index
			d.Indexes = append(d.Indexes, t.Wants.Index)
		}
		d.Waits = append(d.Waits, wait)
	}
	slices.Sort(d.Tables)
	slices.Sort(d.Indexes)
	d.Tables, d.Indexes = slices.Compact(d.Tables), slices.Compact(d.Indexes)
	d.Pattern, d.Signature, d.Missing = classify(d), d.sign(), d.missing()
}

// link sets whom t waits for, and gives MariaDB's conflicting locks to their
// owners. Servers print a cycle in the order of its waits.
func (d *Deadlock) link(t *Transaction) {
	switch last := d.Transactions[len(d.Transactions)-1].Number; {
	case d.TooDeep:
	case t.Number < last:
		t.WaitsFor = t.Number + 1
	case t.Number > 1:
		t.WaitsFor = 1
	}
	for _, lock := range t.conflicts {
		for i := range d.Transactions {
			owner := &d.Transactions[i]
			// A transaction that has written nothing has an address for an id, and 0 on its locks.
			unnamed := lock.owner == "0" && strings.HasPrefix(owner.ID, "(") && owner.Number == t.WaitsFor
			listed := func(held Lock) bool { return held.Mode == lock.Mode && held.Kind == lock.Kind && held.overlaps(lock) }
			if (owner.ID == lock.owner || unnamed) && len(owner.Holds) < maxLocks && !slices.ContainsFunc(owner.Holds, listed) {
				owner.Holds = append(owner.Holds, lock)
			}
		}
	}
	t.conflicts = nil
}

// identity is what a transaction adds to a signature.
func (t *Transaction) identity() string {
	who := Step(t.SQL)
	if who == "" {
		who = t.shape
	}
	if t.Wants == nil {
		return who
	}
	return who + "\x00" + t.Wants.ShortTable() + "\x00" + t.Wants.Index + "\x00" + t.Wants.Mode + string(t.Wants.Kind)
}

// Cycle returns the transactions in the order of their waits, starting from the
// same one in every report with this signature.
func (d *Deadlock) Cycle() []*Transaction {
	start, _ := d.rotation()
	cycle := make([]*Transaction, len(d.Transactions))
	for i := range cycle {
		cycle[i] = &d.Transactions[(start+i)%len(cycle)]
	}
	return cycle
}

// rotation returns the identities in their least rotation, and where it starts.
func (d *Deadlock) rotation() (start int, identities []string) {
	n := len(d.Transactions)
	twice := make([]string, 2*n)
	for i := range d.Transactions {
		twice[i] = d.Transactions[i].identity()
		twice[n+i] = twice[i]
	}
	for i := 1; i < n; i++ {
		if slices.Compare(twice[i:i+n], twice[start:start+n]) < 0 {
			start = i
		}
	}
	return start, twice[start : start+n]
}

func (d *Deadlock) sign() string {
	_, identities := d.rotation()
	hash := fnv.New64a()
	for _, identity := range identities {
		hash.Write([]byte(identity))
		hash.Write([]byte{1})
	}
	// The set bit keeps the length fixed.
	return strconv.FormatUint(hash.Sum64()>>16|1<<47, 16)
}

func (d *Deadlock) missing() []string {
	var missing []string
	if d.Time == "" {
		missing = append(missing, "the time")
	}
	switch {
	case d.TooDeep:
		missing = append(missing, "the other transactions")
	case len(d.Transactions) == 1:
		missing = append(missing, "the other transaction")
	case d.Transactions[len(d.Transactions)-1].Number > len(d.Transactions):
		missing = append(missing, "some of the transactions")
	}
	for _, t := range d.Transactions {
		who := "transaction " + strconv.Itoa(t.Number)
		if t.SQL == "" {
			missing = append(missing, "the statement of "+who)
		}
		if len(t.Holds) == 0 {
			missing = append(missing, "the locks that "+who+" holds")
		}
		switch {
		case t.Wants == nil:
			missing = append(missing, "the lock that "+who+" waits for")
		case t.Wants.Kind == "":
			missing = append(missing, "the kind of lock that "+who+" waits for")
		case t.Wants.Kind != KindTable && len(t.Wants.Records) == 0:
			missing = append(missing, "the key that "+who+" waits for")
		}
	}
	switch {
	case d.RolledBack != nil || d.TooDeep:
	case d.RolledBackAsPrinted != nil:
		missing = append(missing, fmt.Sprintf("the victim (the server printed %d, which names no transaction)", *d.RolledBackAsPrinted))
	default:
		missing = append(missing, "the victim")
	}
	return missing
}

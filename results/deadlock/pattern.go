package deadlock

import (
	"slices"
	"strings"
)

// Pattern is a known way to deadlock. A report shows only each transaction's
// last statement, so a pattern is the likeliest reading and not a proof.
type Pattern string

// The patterns.
const (
	Unknown            Pattern = "unknown"
	SearchTooDeep      Pattern = "search-too-deep"
	TableLock          Pattern = "table-lock"
	DuplicateKey       Pattern = "duplicate-key"
	Upsert             Pattern = "on-duplicate-key"
	GapInsert          Pattern = "gap-insert-intention"
	LockUpgrade        Pattern = "lock-upgrade"
	ForeignKey         Pattern = "foreign-key"
	InsertSelect       Pattern = "insert-select"
	SecondaryVsPrimary Pattern = "secondary-vs-primary"
	LockingScan        Pattern = "locking-scan"
	OppositeTableOrder Pattern = "opposite-table-order"
	OppositeRowOrder   Pattern = "opposite-row-order"
)

// classify picks the first pattern that fits, from the most telling sign to the least.
func classify(d *Deadlock) Pattern {
	some := func(test func(*Transaction) bool) bool {
		for i := range d.Transactions {
			if t := &d.Transactions[i]; t.Wants != nil && test(t) {
				return true
			}
		}
		return false
	}
	wants := func(kind Kind) bool { return some(func(t *Transaction) bool { return t.Wants.Kind == kind }) }
	switch {
	case d.TooDeep:
		return SearchTooDeep
	case wants(KindTable):
		return TableLock
	case some(func(t *Transaction) bool { return t.copies() && t.Wants.Mode == "S" && !t.writesTo(t.Wants) }):
		return InsertSelect
	case some(func(t *Transaction) bool { return t.inserts() && t.Wants.Mode == "S" && !t.writesTo(t.Wants) }):
		return ForeignKey
	case some(func(t *Transaction) bool { return t.upserts() && t.Wants.Kind == KindInsertIntention }):
		return Upsert
	case some(func(t *Transaction) bool {
		return t.inserts() && (t.Wants.Mode == "S" || t.Wants.Kind == KindInsertIntention && t.sharesWanted())
	}):
		return DuplicateKey
	case wants(KindInsertIntention):
		return GapInsert
	case some((*Transaction).sharesWanted):
		return LockUpgrade
	case len(d.Waits) < 2:
		return Unknown
	case len(d.Tables) > 1:
		return OppositeTableOrder
	case len(d.Indexes) > 1:
		return SecondaryVsPrimary
	case some(func(t *Transaction) bool { return t.scanning && t.Wants.Kind == KindNextKey }):
		return LockingScan
	}
	return OppositeRowOrder
}

func (t *Transaction) inserts() bool {
	return strings.HasPrefix(t.shape, "insert ") || strings.HasPrefix(t.shape, "replace ")
}

func (t *Transaction) upserts() bool {
	// The clause stands at the end, which the shape of a long statement lacks.
	return strings.HasPrefix(t.shape, "replace ") || t.inserts() && strings.Contains(strings.ToLower(t.SQL), "duplicate key update")
}

func (t *Transaction) copies() bool {
	return (t.inserts() || strings.HasPrefix(t.shape, "create ")) && strings.Contains(t.shape, "select ")
}

// writesTo reports whether the lock is on the table that the statement inserts into.
func (t *Transaction) writesTo(lock *Lock) bool {
	for word := range strings.SplitSeq(t.shape, " ") {
		switch word {
		case "insert", "replace", "create", "temporary", "table", "low_priority", "high_priority", "delayed", "ignore", "into":
		default:
			return strings.EqualFold(word[strings.IndexByte(word, '.')+1:], lock.ShortTable())
		}
	}
	return true
}

// sharesWanted reports whether t holds a shared lock where it wants an exclusive one.
func (t *Transaction) sharesWanted() bool {
	return t.Wants.Mode == "X" && slices.ContainsFunc(t.Holds, func(held Lock) bool {
		return held.Mode == "S" && t.Wants.overlaps(held)
	})
}

// Advice is a pattern in words.
type Advice struct {
	Title string   `json:"title"`
	Cause string   `json:"cause"`
	Cures []string `json:"cures"`
}

// Advice says what the pattern is and what usually cures it.
func (p Pattern) Advice() Advice {
	const readCommitted = "Use READ COMMITTED, which locks no gaps in searches and lets go of rows that do not match."
	switch p {
	case SearchTooDeep:
		return Advice{"Too many waiters", "The queue of waiting transactions was too long to search, so InnoDB assumed a deadlock. There may have been no cycle.", []string{
			"Let fewer connections work on the same row or table at once.",
			"If the wait is for the auto-increment lock, set innodb_autoinc_lock_mode=2 with row-based replication."}}
	case TableLock:
		return Advice{"Table lock in the cycle", "One transaction waits for a lock on a whole table, such as the auto-increment lock that a bulk insert keeps until it ends.", []string{
			"Set innodb_autoinc_lock_mode=2 with row-based replication.",
			"Split INSERT ... SELECT and LOAD DATA into short statements, and do not mix LOCK TABLES with transactions."}}
	case DuplicateKey:
		return Advice{"Inserts of the same unique key", "An insert that meets an equal key takes a shared lock on it, which then stands in the way of the other inserts.", []string{
			"Use INSERT ... ON DUPLICATE KEY UPDATE, which takes an exclusive lock at once.",
			"Insert rows in key order, and send equal keys to one worker.",
			"Update a row rather than delete it and insert it again."}}
	case Upsert:
		return Advice{"Upserts on a unique index", "REPLACE and ON DUPLICATE KEY UPDATE lock the gaps around a unique key that they meet, and other inserts need those gaps.", []string{
			"Make the unique key the primary key, or UPDATE first and insert only if no row matched.",
			"Sort the rows of each statement by the unique key, and commit soon after it."}}
	case GapInsert:
		return Advice{"Insert into a locked gap", "A locking search or a miss locked a gap in an index. Gap locks do not block each other, but they block every insert into the gap, and an update of an indexed column is such an insert.", []string{
			readCommitted,
			"Insert first and handle the duplicate, rather than lock or delete a row that may not exist.",
			"Find rows with a plain read, then lock them by primary key."}}
	case LockUpgrade:
		return Advice{"Shared lock, then a write", "A transaction holds a shared lock on a row and now wants to write it, while another holds or awaits the same row. Shared locks come from FOR SHARE, foreign key checks, duplicate inserts, subqueries of writes and SERIALIZABLE.", []string{
			"Take the exclusive lock first, with SELECT ... FOR UPDATE.",
			"With a foreign key, update the parent before inserting the child."}}
	case ForeignKey:
		return Advice{"Foreign key check", "An insert needs a shared lock on a row of another table, usually its parent, which another transaction has locked.", []string{
			"Lock the parent first, in every transaction that writes it or its children.",
			"Keep often-updated counters out of the parent row."}}
	case InsertSelect:
		return Advice{"Copy that locks its source", "INSERT ... SELECT takes a shared lock on every row that it reads.", []string{
			"Run the copy under READ COMMITTED, where it reads a snapshot.",
			"Copy in short ranges of the primary key."}}
	case SecondaryVsPrimary:
		return Advice{"Two indexes in opposite order", "The transactions reach the same rows through different indexes: each has locked one index's entry and needs the other's.", []string{
			"Find the keys with a plain read, then write by primary key and check the condition again.",
			"Lock the row by primary key first in both transactions.",
			"If the plan merges two indexes, add one index that covers the whole condition."}}
	case LockingScan:
		return Advice{"Scan that locks all it passes", "A statement locks every row that it reads, matching or not, and meets a transaction that takes rows in another order.", []string{
			"Add an index for the statement's condition.",
			"Find the keys with a plain read, then write small batches by primary key.",
			readCommitted}}
	case OppositeTableOrder:
		return Advice{"Tables in opposite order", "Each transaction locked a row of one table and then asked for a row of the table that the other started with.", []string{
			"Take the tables in one order everywhere, for example by locking the owning row first with SELECT ... FOR UPDATE.",
			"Commit bulk work in smaller batches, so that it holds fewer rows for less time."}}
	case OppositeRowOrder:
		return Advice{"Rows in opposite order", "The transactions lock the same rows of one index in different orders.", []string{
			"Sort the keys before locking, or lock them all in one SELECT ... ORDER BY ... FOR UPDATE.",
			"Commit bulk work in smaller batches, so that it holds fewer rows for less time."}}
	}
	return Advice{"Too little text to name the pattern", "The report is cut before it shows two waits.", []string{
		"Get the whole report from SHOW ENGINE INNODB STATUS, or set innodb_print_all_deadlocks=ON and read the error log."}}
}

package deadlock

import "strings"

// Active returns the open transactions that a status output lists, with the
// lock that each waits for.
func Active(status string) []Transaction {
	_, listing, _ := strings.Cut(status, "\nTrx id counter ")
	var active []Transaction
	b := builder{}
	lex := lexer{emit: b.take}
	for entry := range strings.SplitSeq(listing, "\n---TRANSACTION") {
		if first, _, _ := strings.Cut(entry, "\n"); !strings.Contains(first, ", ACTIVE") {
			continue
		}
		if before, after, ok := strings.Cut(entry, "\nTrx read view "); ok {
			// That line stands where it would be taken for part of the statement.
			_, after, _ = strings.Cut(after, "\n")
			entry = before + "\n" + after
		}
		b = builder{headed: true, found: func(d *Deadlock) error {
			active = append(active, d.Transactions[0])
			return nil
		}}
		lex = lexer{emit: lex.emit, buf: append(append(lex.buf[:0], "TRANSACTION"...), entry...)}
		lex.drain(true)
		b.finish()
	}
	return active
}

// Page returns the tablespace and page of a record lock.
func (l *Lock) Page() (space, page int64) { return l.space, l.page }

// Status is the statement whose output Latest and Active read. Its one row has
// three columns, and the text is the last.
const Status = "SHOW ENGINE INNODB STATUS"

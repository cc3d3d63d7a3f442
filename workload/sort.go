package workload

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
)

// sorted lists the rows by their first columns, and keeps the order of those
// with one key. It is timed as part of the job, and the library's stable sort
// would take several times as long.
func (p *packedRows) sorted(columns int) []rowAt {
	rows := p.all()
	byKey := func(a, b rowAt) int { return cmp.Or(p.compare(a, b, columns), cmp.Compare(a, b)) }
	if slices.IsSortedFunc(rows, byKey) {
		return rows
	}
	// The bits that a row's place leaves free take the start of its key, so that
	// sorting plain numbers does most of the work, and needs no more memory.
	placeBits := bits.Len(uint(len(p.chunks) * chunkBytes))
	if lead, leadBits := p.leads(rows); lead != nil {
		for i, at := range rows {
			rows[i] |= rowAt(lead(at) >> max(leadBits+placeBits-64, 0) << placeBits)
		}
		slices.Sort(rows)
	}
	for rest := rows; len(rest) > 0; {
		tied, lead := 0, rest[0]>>placeBits
		for ; tied < len(rest) && rest[tied]>>placeBits == lead; tied++ {
			rest[tied] &= 1<<placeBits - 1
		}
		slices.SortFunc(rest[:tied], byKey)
		rest = rest[tied:]
	}
	return rows
}

// leads gives each row a number of so many bits, which is never greater than
// that of a row with a greater first value. It is nil unless all first values
// are integers, or all are text.
func (p *packedRows) leads(rows []rowAt) (lead func(rowAt) uint64, leadBits int) {
	firstOf := func(at rowAt) cell {
		c, _ := nextCell(p.from(at))
		return c
	}
	first := firstOf(rows[0])
	least, most, shared := first.number, first.number, len(first.text)
	for _, at := range rows {
		c := firstOf(at)
		if c.kind != first.kind {
			return nil, 0
		}
		least, most, shared = min(least, c.number), max(most, c.number), min(shared, len(c.text))
		for string(c.text[:shared]) != string(first.text[:shared]) {
			shared--
		}
	}
	switch first.kind {
	case intCell:
		return func(at rowAt) uint64 { return uint64(firstOf(at).number - least) }, bits.Len64(uint64(most - least))
	case textCell, bytesCell:
		return func(at rowAt) uint64 {
			var start [8]byte
			copy(start[:], firstOf(at).text[shared:])
			return binary.BigEndian.Uint64(start[:])
		}, 64
	default:
		return nil, 0
	}
}

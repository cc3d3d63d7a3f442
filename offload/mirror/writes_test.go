package mirror_test

import (
	"database/sql"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
)

// writer makes seeded random changes of every kind to the test schema.
type writer struct {
	db  *sql.DB
	rng *rand.Rand
	// deletes also allows changes of key, which a watermark cannot see either.
	deletes bool
}

func (w writer) pick(values ...any) any { return values[w.rng.IntN(len(values))] }

// thingColumns are those that thing fills, after the key.
const thingColumns = "tiny, utiny, usmall, medium, umedium, big, ubig, bits, yr, price, vast, single, wide, " +
	"day, moment, stamp, span, tier, tags, doc, fixed, prose, western, padded, bytes, lump"

func (w writer) thing() []any {
	r := w.rng
	text := func() any { return w.pick("", "a", "A ", "😀é", "q'\"\\\x00\n", fmt.Sprint(r.Int32N(1e6))) }
	blob := func() any {
		return w.pick([]byte{}, []byte{0}, []byte{0xff, 0xc0, 0, 0}, []byte{' ', byte(r.Uint32()), ' '})
	}
	values := []any{
		w.pick(-128, 127, 0), w.pick(0, 128, 255), w.pick(1, 65535), w.pick(-8388608, 8388607), w.pick(2, 16777215),
		w.pick(math.MinInt64, math.MaxInt64, r.Int64()), w.pick(0, uint64(math.MaxUint64), r.Uint64()), w.pick(0, 5, r.Uint64()),
		w.pick(0, 1901, 2155),
		w.pick("0", "-0.001", "999999999.999", "12.5"), w.pick("0", "-1.5", strings.Repeat("9", 55)+".0123456789"),
		w.pick(0.0, 0.1, -3.4e38, float64(r.Float32())), w.pick(0.0, 1e-300, r.NormFloat64()),
		w.pick("1000-01-01", "2024-02-29", "9999-12-31"),
		w.pick("1000-01-01 00:00:00", "2027-01-31 23:59:59.999999", "1969-12-31 01:02:03.4"),
		w.pick("1970-01-02 00:00:01", "2038-01-18 03:14:07.12"),
		w.pick("00:00:00", "-838:59:59", "838:59:59", "12:34:56.7", "-00:00:00.01"),
		w.pick("gold", "it's", `a,b\c`, "é"), w.pick("", "y", "x,z", "x,y,z"),
		w.pick(`null`, `[]`, `{"bb": [1, 2.5, 1.0, true], "a": {"": "x, y: \"z\\"}}`, `"<é😀>&\n\b\f\u2028\u0001\\u003c"`, `18446744073709551615`, `[-1e-7, 1e30]`),
		text(), text(), w.pick("", "café €", "\u0081"), blob(), blob(), blob(),
	}
	for i := range values {
		if r.IntN(8) == 0 {
			values[i] = nil
		}
	}
	return values
}

func (w writer) key() []any {
	return []any{w.pick("", "a", "b,", "😀", "it's"), w.pick(0, 1, 2, 3, uint32(math.MaxUint32))}
}

// step runs one transaction. Deadlocks and duplicate keys only undo it.
func (w writer) step() error {
	tx, err := w.db.Begin()
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it may have committed
	for range 1 + w.rng.IntN(3) {
		query, args := w.statement()
		if _, err := tx.Exec(query, args...); err != nil {
			if text := err.Error(); strings.Contains(text, "1213") || strings.Contains(text, "1062") || strings.Contains(text, "1452") {
				return nil
			}
			return fmt.Errorf("%s: %w", query, err)
		}
	}
	if w.rng.IntN(10) == 0 {
		return nil
	}
	return tx.Commit()
}

func (w writer) statement() (string, []any) {
	kinds, id := 7, w.rng.IntN(8)
	if w.deletes {
		kinds = 10
	}
	switch w.rng.IntN(kinds) {
	case 0, 1:
		args := append(w.key(), w.thing()...)
		return "REPLACE INTO things (name, n, " + thingColumns + ") VALUES (?" + strings.Repeat(", ?", len(args)-1) + ")", args
	case 2:
		return "UPDATE things SET " + strings.ReplaceAll(thingColumns, ",", " = ?,") + " = ? WHERE name = ? OR n = ?", append(w.thing(), w.key()...)
	case 3:
		return "UPDATE accounts SET balance = balance + IF(id = x'00', ?, -?) WHERE id IN (x'00', ?)", []any{id, id, w.pick([]byte{0, 0}, []byte{0xff})}
	case 4:
		return "REPLACE INTO parents VALUES (?)", []any{id}
	case 5:
		return "REPLACE INTO children VALUES (?, ?)", []any{w.rng.IntN(20), id}
	case 6:
		return w.pick("INSERT INTO keyless VALUES (?)", "DELETE FROM keyless WHERE id = ? LIMIT 1", "REPLACE INTO unread VALUES (?)").(string), []any{id}
	case 7:
		return "DELETE FROM things WHERE name = ? AND n = ?", w.key()
	case 8:
		return "UPDATE things SET name = UPPER(?), n = ? WHERE name = ? AND n = ?", append(w.key(), w.key()...)
	}
	return "DELETE FROM parents WHERE id = ?", []any{id}
}

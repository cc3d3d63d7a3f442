package scenarios

import (
	"fmt"
	"testing"
)

func BenchmarkPlansOfManyTables(b *testing.B) {
	for _, tables := range []int{200, 2000} {
		text := []byte("format: 1\nname: wide\ntraffic: {rate: 1, transactions: {one: {steps: [SELECT 1]}}}\nvariants: {a: {}, b: {}, c: {}}\ntables:\n")
		for i := range tables {
			text = fmt.Appendf(text, "  t%d: {ddl: 'CREATE TABLE t%[1]d (id INT, n INT)', rows: 10, columns: {id: row, n: 'uniform(0, %[1]d)'}}\n", i)
		}
		b.Run(fmt.Sprint(tables), func(b *testing.B) {
			for b.Loop() {
				s, err := Parse("wide.yaml", text)
				if err == nil {
					_, err = s.Plans(nil, Choice{})
				}
				if err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

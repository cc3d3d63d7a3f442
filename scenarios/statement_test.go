package scenarios

import (
	"strings"
	"testing"
)

func TestPlaceholders(t *testing.T) {
	for sql, want := range map[string]string{
		"SELECT :a, :b_2+:a":                           "SELECT SELECT ?, ?+? a b_2 a",
		`SELECT ':x', "it\"s :y?", 'a'':z', ` + "`:w`": `SELECT SELECT ':x', "it\"s :y?", 'a'':z', ` + "`:w` ",
		"/* :a? */ update t -- :b'\n set x = :c # :d":  "UPDATE /* :a? */ update t -- :b'\n set x = ? c",
		"SELECT @n := @n + :step, 5--:x;;":             "SELECT SELECT @n := @n + ?, 5--? step x",
		"(SELECT 1) UNION (SELECT :n) /*+ hint */":     "SELECT (SELECT 1) UNION (SELECT ?) /*+ hint */ n",
		"WITH d AS (SELECT :n) DELETE t FROM t, d":     "DELETE WITH d AS (SELECT ?) DELETE t FROM t, d n",
		"CREATE PROCEDURE p() l:BEGIN LEAVE l; END":    "CREATE CREATE PROCEDURE p() l:BEGIN LEAVE l; END ",
	} {
		s, err := ParseStatement("test", sql)
		if err != nil {
			t.Errorf("%s: %v", sql, err)
		} else if got := s.Verb + " " + strings.Join(s.Parts, "?") + " " + strings.Join(s.Names, " "); got != want {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	}
}

func FuzzStatement(f *testing.F) {
	f.Add("SELECT ':x\\'', :y /* :z */ -- :w\n;")
	f.Fuzz(func(t *testing.T, sql string) {
		s, err := ParseStatement("fuzz", sql)
		if err != nil {
			return
		}
		whole := s.Parts[0]
		for i, name := range s.Names {
			whole += ":" + name + s.Parts[i+1]
		}
		if whole != s.Text || !strings.HasPrefix(sql, whole) {
			t.Errorf("the parts of %q make %q", sql, whole)
		}
	})
}

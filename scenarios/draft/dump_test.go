package draft_test

import (
	"bytes"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/contend-lab/contend/scenarios"
	"github.com/contend-lab/contend/scenarios/draft"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func depot(t testing.TB) string {
	text, err := os.ReadFile("testdata/depot.sql")
	must(t, err)
	return string(text)
}

func options(job string) draft.Options {
	return draft.Options{Job: job, Now: time.Date(2027, 3, 31, 9, 30, 0, 0, time.UTC)}
}

func fromDump(sql, job string) (string, error) {
	source, err := draft.ReadDump("depot.sql", iotest.HalfReader(strings.NewReader(sql)), "")
	if err != nil {
		return "", err
	}
	text, err := draft.Write(source, options(job))
	return string(text), err
}

func holds(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in\n%s", want, text)
		}
	}
}

func TestRowsAreCountedAndNothingPrivateIsKept(t *testing.T) {
	text, err := fromDump(depot(t)+`
		INSERT INTO tenants VALUES `+strings.Repeat(`(1, 'hush\'), (', NULL, CONCAT('hush')), `, 199)+`(2, "hush", 0x01, 1);
		CREATE TABLE far (id INT PRIMARY KEY DEFAULT nextval(hush.s), x INT DEFAULT (nextval(hush.s) + 1), FOREIGN KEY (x) REFERENCES hush.t (id))
			ENGINE=FEDERATED CONNECTION='mysql://hush' DATA DIRECTORY='/hush' DEFAULT CHARSET=latin1;`, "")
	must(t, err)
	holds(t, text, "tenants_rows: 200\n", ") CHARSET=latin1", "Left out: a foreign key to t", "Left out, as no generator was found to meet it: CONSTRAINT code_form")
	for _, private := range []string{"hush", "987654", "never"} {
		if strings.Contains(text, private) {
			t.Errorf("%q is in\n%s", private, text)
		}
	}
}

func TestDumpsAsPeopleSaveThem(t *testing.T) {
	clean := depot(t)
	want, err := fromDump(clean, "")
	must(t, err)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	must(t, err)
	for name, sql := range map[string]string{
		"byte-order mark": "\uFEFF" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "UTF-16": wide,
		"no-break spaces":      strings.ReplaceAll(clean, "CREATE TABLE ", "CREATE\u00a0TABLE\u00a0"),
		"CR":                   strings.ReplaceAll(clean, "\n", "\r"),
		"MariaDB's first line": "/*M!999999\\- enable the sandbox mode */\n" + clean,
		"a view's stand-in":    clean + "/*!50001 CREATE TABLE v (a INT) */; /*!50001 DROP TABLE IF EXISTS `v`*/",
	} {
		if got, err := fromDump(sql, ""); err != nil || got != want {
			t.Errorf("%s: %v\n%s", name, err, got)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	const table = "CREATE TABLE t (id INT PRIMARY KEY, a INT);\n"
	for _, test := range []struct{ sql, job, want string }{
		{"SELECT 1;", "", "depot.sql: holds no CREATE TABLE"},
		{"\x1f\x8b\x08", "", "is compressed"},
		{table + "CREATE TABLE u (id INT, b CHAR(2) DEFAULT 'x", "", "depot.sql:2: a quote or a comment is never closed"},
		{table + "CREATE TABLE u (id INT, b CHAR(2)", "", `depot.sql:2: the table "u" is not defined by a whole list`},
		{table + "ALTER TABLE t DROP a;", "", "depot.sql:2: ALTER TABLE with DROP is not followed"},
		{"-- one\r/* two\r\n*/\r\n" + table + "\rALTER TABLE t DROP a;", "", "depot.sql:6: ALTER TABLE with DROP"},
		{"USE a;" + table + "USE b;" + table, "", "name one of a, b with --database"},
		{"CREATE TABLE t (id NUMBR)", "", "cannot read the column id"},
		{table, "SELECT * FROM t", "--job: want a DELETE or an UPDATE"},
		{table, "DELETE FROM t; DELETE FROM t", "want one statement"},
		{table, "DELETE FROM u", "`u` is not a table of depot"},
		{table, "DELETE FROM other.t", "`other`.`t` is not a table of depot"},
		{table, "DELETE FROM t WHERE b = 1", "no column `b`"},
		{table, "DELETE FROM t WHERE a < ?", "write a value"},
		{"CREATE TABLE t (a INT)", "DELETE FROM t", "no primary key"},
	} {
		if _, err := fromDump(test.sql, test.job); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%q, %q: got %v, want %q", test.sql, test.job, err, test.want)
		}
	}
}

func TestJobsClockIsStopped(t *testing.T) {
	text, err := fromDump(depot(t), "DELETE FROM depot.`order` WHERE placed_at < NOW() - INTERVAL 1 MONTH LIMIT 100;")
	must(t, err)
	holds(t, text, "cutoff: 2027-02-28", "FROM `order` WHERE `placed_at` < :cutoff", "ADD KEY (`placed_at`)", "LIMIT is left out")
}

func TestAHugeSourceIsScaledDown(t *testing.T) {
	source, err := draft.ReadDump("depot.sql", strings.NewReader("CREATE TABLE a (id BIGINT PRIMARY KEY); CREATE TABLE b (id INT PRIMARY KEY)"), "")
	must(t, err)
	source.Tables[0].Rows, source.Tables[1].Rows = 5e9, 40
	text, err := draft.Write(source, options(""))
	must(t, err)
	scenario, err := scenarios.Parse("draft", text)
	must(t, err)
	for size, want := range map[string]int64{"": 300_000, "real": 5e9} {
		plans, err := scenario.Plans(nil, scenarios.Choice{Size: size})
		must(t, err)
		if a, b := plans[0].Tables[0].Rows, plans[0].Tables[1].Rows; a != want || b != 40 {
			t.Errorf("size %q has %d and %d rows", size, a, b)
		}
	}
}

func FuzzDraft(f *testing.F) {
	f.Add(depot(f), "UPDATE `lines` SET price = 1 WHERE quantity IN (1, 2)", "SELECT * FROM shops WHERE id IN (...) LIMIT ?, ...")
	f.Add("CREATE TABLE t (a INT UNIQUE, b DATE, KEY (b)); DELIMITER //\nINSERT INTO t VALUES (1)//", "DELETE FROM t WHERE b < NOW()", "INSERT INTO t VALUES (...)")
	f.Fuzz(func(_ *testing.T, sql, job, digest string) {
		if source, err := draft.ReadDump("f.sql", bytes.NewReader([]byte(sql)), ""); err == nil {
			source.Statements = []draft.Statement{{Text: digest, Count: 1}}
			_, _ = draft.Write(source, options(job))
		}
	})
}

package scenarios

import (
	"fmt"
	"strings"
	"testing"
)

const shop = `format: 1
name: shop
params: {pack: 6, rate: 0.5, hidden: 1}
tables:
  stock:
    ddl: CREATE TABLE stock (sku INT PRIMARY KEY, n INT, paid INT, seen INT, twice INT AS (2 * n))
    rows: 0
  log:
    ddl: CREATE TABLE log (id INT AUTO_INCREMENT PRIMARY KEY, sku INT, n INT)
    rows: 0
  daily:
    ddl: CREATE TABLE daily (id INT AUTO_INCREMENT PRIMARY KEY, sku INT, day INT, n INT, UNIQUE (sku, day))
    rows: 0
  watched:
    ddl: CREATE TABLE watched (sku INT PRIMARY KEY, n INT)
    rows: 0
traffic:
  rate: 10
  transactions:
    buy: {let: {s: 1, q: 2, p: 3, hidden: request}, steps: [SELECT 1]}
job: {find: "SELECT sku, n FROM stock", steps: [SELECT 1]}
`

// judged fails unless the shop with the settings is refused in those words or, with none, accepted.
func judged(t *testing.T, want string, settings ...string) {
	t.Helper()
	s, err := Parse("shop.yaml", []byte(shop))
	if err == nil {
		_, err = s.Plan(s.Variants()[0], Choice{Set: settings})
	}
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%s:\ngot %v, want %q", settings[0], err, want)
	}
}

func TestOnlyWritesThatMergeExactlyGoBehind(t *testing.T) {
	const upsert = "INSERT INTO stock (sku, n) VALUES (:s, :q) ON DUPLICATE KEY UPDATE "
	for _, c := range [][3]string{
		{"UPDATE stock SET n = n + :q, paid = paid - :p WHERE sku = :s", "key: s, sum: [q, p]", ""},
		{"UPDATE stock t SET t.N = :q * :pack + (IFNULL(n, 0) - (2 * :q - :p)) WHERE sku >= :s", "key: s, sum: [q, p]", ""},
		{"UPDATE stock SET n = n + :q, seen = GREATEST(:p, paid) WHERE :s = sku AND paid > :rate", "key: s, sum: q, last: p", ""},
		{"UPDATE stock SET seen = NOW() WHERE sku = :s", "key: s", ""},
		{"DELETE FROM stock WHERE sku = :s AND n = 0", "key: s", ""},
		{upsert + "n = n + :q", "key: s, sum: q", ""},
		{upsert + "n = VALUES(n) + n", "key: s, sum: q", ""},
		{upsert + "n = VALUES(n)", "key: s, last: q", ""},
		{"INSERT INTO stock SET sku = :s, n = 0 ON DUPLICATE KEY UPDATE sku = sku", "key: s", ""},
		{"INSERT INTO daily (sku, day, n) VALUES (:s, :p, :q) ON DUPLICATE KEY UPDATE n = n + :q", "key: [s, p], sum: q", ""},
		{"REPLACE INTO watched VALUES (:s, :q + 1)", "key: s, last: q", ""},

		{"UPDATE stock SET n = IFNULL(n, 0) + 1 WHERE sku = :s", "key: s", "`let: {delta: 1}`"},
		{"UPDATE stock SET n = n + 1, paid = paid + :p WHERE sku = :s", "key: s, sum: p", "n would change by 1 once"},
		{"UPDATE stock SET n = n + :pack WHERE sku = :s", "key: s", "list pack under sum"},
		{"UPDATE stock SET n = n + :q WHERE sku = :s", "key: s, last: q", "list q under sum"},
		{"UPDATE stock SET n = n + :q WHERE sku = :s", "key: [s, q]", "list q under sum"},
		{"UPDATE stock SET paid = paid + :q * :p WHERE sku = :s", "key: s, sum: [q, p]", "compute it under let"},
		{"UPDATE stock SET paid = paid + :q * :rate WHERE sku = :s", "key: s, sum: q", "compute it under let"},
		{"UPDATE stock SET paid = paid + :q / 3 WHERE sku = :s", "key: s, sum: q", "compute it under let"},
		{"UPDATE stock SET paid = paid + :q * :hidden WHERE sku = :s", "key: s, sum: q", "what becomes of :hidden"},
		{"UPDATE stock SET n = :q WHERE sku = :s", "key: s, sum: q", "list q under last"},
		{"UPDATE stock SET n = :q - n WHERE sku = :s", "key: s, sum: q", "the new n depends on n"},
		{"UPDATE stock SET n = n + n + :q WHERE sku = :s", "key: s, sum: q", "the new n depends on n"},
		{"UPDATE stock SET n = GREATEST(n - :q, 0) WHERE sku = :s", "key: s, sum: q", "the new n depends on n"},
		{"UPDATE stock SET seen = n, n = n + :q WHERE sku = :s", "key: s, sum: q", "the new seen depends on n"},
		{"UPDATE stock SET n = 0, n = n + :q WHERE sku = :s", "key: s, sum: q", "sets n twice"},
		{"UPDATE stock SET n = n - :q WHERE sku = :s AND n > 0", "key: s, sum: q", "WHERE tests n"},
		{"UPDATE stock SET n = n - :q WHERE sku = :s AND twice > 0", "key: s, sum: q", "WHERE tests twice"},
		{"UPDATE stock SET n = n + :q WHERE sku = :s", "key: q, sum: s", "list q under sum"},
		{"DELETE FROM stock WHERE sku = :s AND n < :q", "key: s, last: q", ":q helps to choose the rows"},
		{"UPDATE stock SET n = :q WHERE sku = :s", "key: [s, q]", "differ in :q"},
		{"UPDATE stock SET n = :q WHERE sku >= :s", "key: s, last: q", "differ in :s"},
		{"UPDATE stock SET n = n + :q WHERE sku = :s AND RAND() < 0.5", "key: s, sum: q", "RAND()"},
		{"UPDATE stock SET n = next_number() WHERE sku = :s", "key: s", "NEXT_NUMBER()"},
		{"UPDATE stock SET n = @n WHERE sku = :s", "key: s", "@variable"},
		{"UPDATE IGNORE stock SET n = n + :q WHERE sku = :s", "key: s, sum: q", "IGNORE"},
		{"UPDATE stock JOIN log USING (sku) SET stock.n = log.n WHERE sku = :s", "key: s", "reads other rows"},
		{"DELETE FROM log WHERE sku = :s LIMIT 1", "key: s", "LIMIT"},
		{"INSERT INTO log (sku, n) VALUES (:s, :q)", "key: s, last: q", "each INSERT adds a row"},
		{"REPLACE INTO log (sku, n) VALUES (:s, :q)", "key: s, last: q", "no unique key"},
		{"REPLACE INTO watched VALUES (:s, :q)", "key: s, sum: q", "list q under last"},
		{"REPLACE INTO watched VALUES (:s, :q), (:p, :q)", "key: [s, p], last: q", "one row of values"},
		{"REPLACE INTO daily (sku, day) VALUES (:s, :p)", "key: s, last: p", "the unique key (sku, day)"},
		{"REPLACE INTO daily (sku, day) VALUES (:s, NULL)", "key: s", "the unique key (sku, day)"},
		{"REPLACE INTO watched VALUES (:s, :q)", "key: [s, q]", "the unique key (sku)"},
		{upsert + "n = n - :q", "key: s, sum: q", "a new row gets another n"},
		{upsert + "n = :p", "key: s, last: [q, p]", "a new row gets another n"},
		{upsert + "n = n", "key: s, last: q", "a new row gets another n"},
		{upsert + "n = n + :q, paid = paid + :q", "key: s, sum: q", "a new row gets another paid"},
		{upsert + "sku = sku", "key: s, last: q", "keep the first write's :q"},
		{"INSERT INTO stock (sku, n) VALUES (:s, 1) ON DUPLICATE KEY UPDATE n = n + VALUES(n)", "key: s", "`let: {delta: 1}`"},
		{"DELETE FROM stock WHERE sku = :s", "key: ':s'", "without its colon, as s"},
	} {
		judged(t, c[2], fmt.Sprintf("traffic.transactions.buy.steps=[{sql: %q, behind: {%s}}]", c[0], c[1]), "traffic.write_behind.every=1s")
	}
	judged(t, "a trigger on watched", `traffic.transactions.buy.steps=[{sql: "UPDATE watched SET n = :q WHERE sku = :s", behind: {key: s, last: q}}]`,
		"traffic.write_behind.every=1s", `setup=["CREATE TRIGGER w AFTER UPDATE ON watched FOR EACH ROW INSERT INTO log (n) VALUES (NEW.n)"]`)
}

func TestAClaimJudgesEachKeyByItself(t *testing.T) {
	const claim = "SELECT sku FROM stock WHERE sku IN (:keys) "
	for sql, want := range map[string]string{
		claim + "AND seen < NOW() - INTERVAL :pack DAY ORDER BY sku":                 "",
		claim + "AND NOT EXISTS (SELECT 1 FROM log WHERE log.sku = stock.sku)":       "",
		"SELECT DISTINCT s.sku FROM :rows AS r JOIN stock s USING (sku)":             "",
		"SELECT sku FROM stock WHERE sku IN (SELECT sku FROM :rows AS r)":            "",
		"SELECT s.sku FROM stock s JOIN log l ON l.sku = s.sku AND s.sku IN (:keys)": "",

		claim + "LIMIT 10":    "set job.batch",
		claim + "LIMIT :pack": "set job.batch",
		claim + "AND sku IN (SELECT sku FROM (SELECT sku FROM log LIMIT 3) l)": "set job.batch",
		claim + "AND n = (SELECT MAX(n) FROM stock)":                           "an aggregate",
		claim + "GROUP BY n":                                      "GROUP BY",
		claim + "AND RAND() < 0.5":                                "RAND()",
		claim + "AND (@n := @n + 1) < 9":                          "@variable",
		claim + "AND sku % 2 = :batch % 2":                        ":batch depends on the batch",
		claim + "AND n IN (:n)":                                   ":n depends on the batch",
		claim + "AND n NOT IN (:keys)":                            "name the batch once",
		claim + "OR n = 0":                                        "name the batch once",
		claim + "UNION SELECT sku FROM log":                       "write one SELECT",
		"SELECT sku FROM stock WHERE sku = LEAST(:keys)":          "name the batch once",
		"SELECT MIN(sku) OVER () FROM stock WHERE sku IN (:keys)": "a window",
	} {
		judged(t, want, "job.fail_fast.claim="+sql)
	}
}

func TestASetupOnShardsGivesOutNoNumbers(t *testing.T) {
	for sql, want := range map[string]string{
		"INSERT INTO log (sku, n) SELECT sku, n FROM stock": "the same log.id",
		"INSERT INTO log SELECT NULL, sku, n FROM stock":    "the same log.id",
		"INSERT INTO log SELECT sku, sku, n FROM stock":     "",
		"INSERT INTO watched (sku) SELECT sku FROM stock":   "",
	} {
		judged(t, want, fmt.Sprintf("setup=[%q]", sql), "shards={count: 2, partition: {stock: sku, log: sku, daily: sku, watched: sku}}")
	}
}

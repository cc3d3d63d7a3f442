format: 1
name: types
params:
  awkward: "a\tb\nc\\N'\"?:x é😀"
tables:
  # Its parent comes later, and its counter is left to the loader.
  parts:
    ddl: |
      CREATE TABLE parts (id INT AUTO_INCREMENT PRIMARY KEY, thing INT NOT NULL, n INT NOT NULL,
        KEY by_n (n, thing), KEY by_thing (thing), FOREIGN KEY (thing) REFERENCES things (id));
    rows: 10
    columns: {thing: "uniform(1, 3)", n: row}
  things:
    ddl: |
      CREATE TABLE things (id INT PRIMARY KEY, `text` VARCHAR(40), latin CHAR(2) CHARACTER SET latin1, raw VARBINARY(9),
        price DECIMAL(6, 2), flags BIT(64), yes BOOL, day DATE, doc JSON, nothing INT, kind ENUM('a', 'b'),
        twice INT AS (id * 2), other CHAR(4) NOT NULL DEFAULT 'none', KEY by_day (day))
    rows: 3
    columns:
      id: row
      text: awkward
      latin: "'é'"
      raw: '"\t\\"'
      price: 12.3004
      flags: "row == 2 ? 5 : '18446744073709551615'"
      yes: row > 1
      day: 2027-02-01
      doc: "toJSON({k: 1..row})"
      nothing: null
      kind: "'b'"
  # Its rows travel as bytes, and take more than one INSERT.
  déjà:
    ddl: |
      CREATE TABLE `déjà` (id INT PRIMARY KEY, `größe` VARCHAR(40), two CHAR(2), blank TEXT, price DECIMAL(6, 2), half DOUBLE,
        moment TIMESTAMP NOT NULL, kind ENUM('e', 'é') COLLATE utf8mb4_bin, nothing DATE)
    rows: 500
    columns: {id: row, größe: awkward, two: "'😀😀'", blank: "''", price: 12.3004, half: 0.5, moment: "'2027-02-01 10:00:00'", kind: "'é'", nothing: null}
traffic:
  rate: 1
  transactions:
    look:
      steps:
        - SELECT n FROM parts WHERE id = 1
        - sql: UPDATE parts SET n = 0
          when: "false"
job:
  find: SELECT id, n FROM parts
  key_columns: 2
  batch: 4
  steps:
    - sql: DELETE FROM parts WHERE (id, n) IN (:keys)
      guard: true
invariants:
  none-left: SELECT id FROM parts ORDER BY id

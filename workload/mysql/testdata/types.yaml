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
        price DECIMAL(6, 2), flags BIT(3), yes BOOL, day DATE, doc JSON, nothing INT, kind ENUM('a', 'b'),
        twice INT AS (id * 2), other CHAR(4) NOT NULL DEFAULT 'none')
    rows: 3
    columns:
      id: row
      text: awkward
      latin: "'é'"
      raw: '"\t\\"'
      price: 12.3004
      flags: 5
      yes: row > 1
      day: 2027-02-01
      doc: "toJSON({k: 1..row})"
      nothing: null
      kind: "'b'"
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

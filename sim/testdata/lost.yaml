format: 1
name: lost
tables:
  t: {ddl: "CREATE TABLE t (id INT PRIMARY KEY)", rows: 1, columns: {id: row}}
traffic:
  rate: 100
  connections: 2
  warmup: 0s
  baseline: 300ms
  drain: 200ms
  transactions:
    read: {steps: ["SELECT id FROM t"]}
job:
  find: SELECT id FROM t
  steps: ["SELECT SLEEP(60) AS to_be_killed"]

# sysbench's table, and the work of sysbench and pt-archiver on it, statement for statement.
format: 1
name: sbtest
trials: 1
params:
  size: 1_000_000
  c_form: "###########-###########-###########-###########-###########-###########-###########-###########-###########-###########"
  pad_form: "###########-###########-###########-###########-###########"

tables:
  sbtest1:
    ddl: |
      CREATE TABLE sbtest1 (
        id INTEGER NOT NULL AUTO_INCREMENT,
        k INTEGER DEFAULT '0' NOT NULL,
        c CHAR(120) DEFAULT '' NOT NULL,
        pad CHAR(60) DEFAULT '' NOT NULL,
        PRIMARY KEY (id),
        KEY k_1 (k)
      )
    rows: size
    columns:
      k: uniform(1, size)
      c: pattern(c_form)
      pad: pattern(pad_form)

snapshot: {age: 0s}
# Next to no traffic. A closed loop has no lag to make a trial invalid where the
# client shares the server's cores.
traffic:
  rate: max
  think: 1s
  connections: 1
  warmup: 0s
  baseline: 100ms
  duration: 100ms
  drain: 100ms
  transactions:
    point-select:
      let:
        id: uniform(1, size)
      steps:
        - SELECT c FROM sbtest1 WHERE id = :id

variants:
  # For the time that loading takes.
  idle:
    invariants:
      the-last-is-there: SELECT n FROM (SELECT MAX(id) AS n FROM sbtest1) AS loaded WHERE NOT n <=> :size

  # sysbench oltp_point_select
  point-select:
    traffic: &closed {think: 0s, connections: 8, drain: 5s}

  # sysbench oltp_read_write
  read-write:
    traffic:
      <<: *closed
      transactions:
        point-select: {weight: 0}
        read-write:
          steps:
            - over: 1..10
              each:
                - let: {id: "uniform(1, size)"}
                - SELECT c FROM sbtest1 WHERE id = :id
            - let: &range {low: "uniform(1, size)", high: low + 99}
            - SELECT c FROM sbtest1 WHERE id BETWEEN :low AND :high
            - let: *range
            - SELECT SUM(k) FROM sbtest1 WHERE id BETWEEN :low AND :high
            - let: *range
            - SELECT c FROM sbtest1 WHERE id BETWEEN :low AND :high ORDER BY c
            - let: *range
            - SELECT DISTINCT c FROM sbtest1 WHERE id BETWEEN :low AND :high ORDER BY c
            - let: {id: "uniform(1, size)"}
            - UPDATE sbtest1 SET k = k + 1 WHERE id = :id
            - let: {id: "uniform(1, size)", c: pattern(c_form)}
            - UPDATE sbtest1 SET c = :c WHERE id = :id
            - let: {id: "uniform(1, size)", k: "uniform(1, size)", c: pattern(c_form), pad: pattern(pad_form)}
            - DELETE FROM sbtest1 WHERE id = :id
            - INSERT INTO sbtest1 (id, k, c, pad) VALUES (:id, :k, :c, :pad)

  paced:
    traffic: {rate: 10_000, think: 0s, connections: 32, warmup: 500ms, drain: 5s}

  # pt-archiver --bulk-insert --bulk-delete --limit 1000 --commit-each --where 'id % 10 < 3'
  archive:
    setup:
      - CREATE TABLE archive LIKE sbtest1
    job:
      find: SELECT id FROM sbtest1 WHERE id % 10 < 3
      batch: 1000
      workers: 8
      steps:
        - INSERT INTO archive SELECT * FROM sbtest1 WHERE id IN (:keys) AND id % 10 < 3 FOR UPDATE
        - DELETE FROM sbtest1 WHERE id IN (:keys) AND id % 10 < 3
    invariants:
      all-moved: SELECT n FROM (SELECT COUNT(*) AS n FROM archive) AS moved WHERE n <> :size * 3 / 10
      the-rest-stayed: SELECT n FROM (SELECT COUNT(*) AS n FROM sbtest1) AS kept WHERE n <> :size * 7 / 10

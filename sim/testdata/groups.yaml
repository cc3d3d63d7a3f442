# Each kind of work notes the resource group that the server ran it in.
format: 1
name: groups

tables:
  items:
    ddl: CREATE TABLE items (id INT PRIMARY KEY)
    rows: 4
    columns: {id: row}
  buffered:
    ddl: CREATE TABLE buffered (id INT PRIMARY KEY, flushed BOOL NOT NULL DEFAULT FALSE)
    rows: 1
    columns: {id: row}
  seen:
    ddl: CREATE TABLE seen (id INT AUTO_INCREMENT PRIMARY KEY, who CHAR(9), name CHAR(64))
    rows: 0
setup:
  - |
    CREATE FUNCTION own_group() RETURNS CHAR(64) READS SQL DATA
    RETURN (SELECT resource_group FROM performance_schema.threads WHERE processlist_id = CONNECTION_ID())
  - |
    CREATE FUNCTION note(who CHAR(9)) RETURNS INT DETERMINISTIC
    BEGIN
      INSERT INTO seen (who, name) VALUES (who, own_group());
      RETURN 1;
    END
  - CREATE PROCEDURE noting() DO note('call')
  # A claim and a buffered write may call no function of their own, so these are empty in any other group.
  - CREATE VIEW claimable AS SELECT id FROM items WHERE own_group() = 'contend_nice_6'
  - CREATE VIEW flushable AS SELECT id, flushed FROM buffered WHERE own_group() = 'contend_nice_3'

admission:
  levels:
    fast: {workloads: fast, shares: 800}
    slow: {workloads: slow, shares: 400}
    reports: {workloads: analytics, type: batch, shares: 320}
    bulk: {workloads: job, type: batch, shares: 200}

traffic:
  rate: 100
  connections: 2
  warmup: 0s
  baseline: 300ms
  drain: 200ms
  write_behind: {every: 50ms}
  transactions:
    fast:
      steps: ["DO note('fast')"]
    slow:
      let: {id: "uniform(1, 1)"}
      steps:
        - DO note('slow')
        - sql: UPDATE flushable SET flushed = TRUE WHERE id = :id
          behind: {key: id}

analytics:
  think: 50ms
  queries:
    one: {sql: "SELECT note('analytics') AS n"}

snapshot: {age: 0s}
job:
  find: SELECT id FROM items
  before: ["DO note('before')"]
  fail_fast:
    claim: SELECT id FROM claimable WHERE id IN (:keys)
  steps: ["DO note('step')", "CALL noting()"]

invariants:
  grouped: |
    SELECT g FROM (SELECT GROUP_CONCAT(DISTINCT who, ' ', REPLACE(name, 'contend_nice_', '') ORDER BY who) AS g FROM seen) s
    WHERE NOT g <=> 'analytics 4,before 6,call 6,fast USR_default,slow 3,step 6'
  flushed: SELECT id FROM buffered WHERE NOT flushed

variants:
  inline:
    job:
      find: SELECT id FROM claimable
  offloaded:
    job:
      find_on: olap

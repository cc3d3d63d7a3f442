# The job is not idempotent: an account stays due after it is charged, so a batch
# that commits twice charges twice.
format: 1
name: fees
params:
  today: 2027-01-31
tables:
  accounts:
    ddl: |
      CREATE TABLE accounts (
        id INT PRIMARY KEY, code VARCHAR(12) NOT NULL, tier ENUM('Gold', 'basic') NOT NULL, due_on DATE, fee DECIMAL(8, 2) NOT NULL,
        charged DECIMAL(8, 2) NOT NULL DEFAULT 0,
        changed_at DATETIME(6) NOT NULL DEFAULT '2020-01-01' ON UPDATE CURRENT_TIMESTAMP(6))
    rows: 0
setup:
  - |
    INSERT INTO accounts (id, code, tier, due_on, fee)
    WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 240)
    SELECT i, CONCAT(ELT(1 + i % 3, 'é😀', 'a''', 'A'''), i DIV 9), IF(i % 3, 'basic', 'Gold'), IF(i % 2, '2027-02-15', '2027-01-15'), i / 4 FROM n
traffic:
  rate: 100
  transactions:
    read:
      steps: [SELECT 1]
job:
  find: SELECT id, fee FROM accounts WHERE due_on < :today
  find_on: olap
  batch: 10
  workers: 2
  isolation: read committed
  steps:
    - sql: UPDATE accounts a JOIN :rows r USING (id) SET a.charged = a.charged + r.fee WHERE a.due_on < :today
      guard: true
invariants:
  none-left: SELECT id FROM accounts WHERE due_on < '2027-01-31' AND charged = 0
  none-twice: SELECT id FROM accounts WHERE charged > fee
  none-unduly: SELECT id FROM accounts WHERE charged > 0 AND NOT COALESCE(due_on < '2027-01-31', FALSE)
variants:
  guarded: {}
  unguarded:
    job:
      steps:
        - UPDATE accounts SET charged = charged + fee WHERE id IN (:keys)
  watermark:
    offload: {sync: watermark, watermark: changed_at}
  composite:
    job:
      find: SELECT code, id, fee FROM accounts WHERE due_on < :today
      key_columns: 2
      batching: modulo
  poison:
    job:
      steps:
        - UPDATE accounts SET charged = charged + IF(id = 100, 1e30, fee) WHERE id IN (:keys)
  slow:
    job:
      steps:
        - UPDATE accounts SET charged = charged + fee WHERE id IN (:keys)
        - sleep: 1h

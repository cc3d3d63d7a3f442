format: 1
name: billing
params:
  accounts: 1000000
  today: 2027-01-31
sizes:
  small:
    accounts: 10
tables:
  accounts:
    ddl: |
      CREATE TABLE accounts (id INT PRIMARY KEY,
        code CHAR(9), fee INT)
    rows: accounts
    columns:
      code: '"A" + pad(id, 8)'
      id: row
      fee: uniform(1, 9)
traffic:
  rate: 500
  connections: 16
  transactions:
    pay:
      let:
        id: uniform(1, accounts)
      steps:
        - SELECT fee FROM accounts WHERE id = :id
        - sql: UPDATE accounts SET fee = :fee + 1 WHERE id = :id
          when: fee != nil
job:
  find: SELECT id FROM accounts WHERE fee > 5
  batch: 500
  steps:
    - UPDATE accounts SET fee = 0 WHERE id IN (:keys)
slo:
  traffic.p99_ms: 50
variants:
  plain: {}
  tuned:
    job:
      batch: 100
  wide:
    extends: tuned
    job:
      workers: 8
      steps: ["DELETE FROM accounts WHERE id IN (:keys)"]
  idle:
    job: null

format: 1
name: bank
params: {accounts: 200}
tables:
  tiers:
    ddl: CREATE TABLE tiers (id INT PRIMARY KEY, rate INT NOT NULL)
    rows: 3
    columns: {id: row, rate: row * 10}
  accounts:
    ddl: CREATE TABLE accounts (id INT PRIMARY KEY, card INT NOT NULL UNIQUE, tier INT NOT NULL, points INT NOT NULL)
    rows: accounts
    columns: {id: row, card: row, tier: "uniform(1, 3)", points: 100}
  visits:
    ddl: CREATE TABLE visits (id INT PRIMARY KEY, account INT NOT NULL, spent DECIMAL(8,2), day DATE NOT NULL, KEY (account))
    rows: accounts
    columns:
      id: row
      account: uniform(1, accounts)
      spent: "row % 7 == 0 ? nil : uniform(1, 9999) / 100"
      day: add_days('2027-01-01', uniform(0, 300))
shards:
  count: 2
  partition: {accounts: id, visits: account}
  replicate: [tiers]
traffic:
  rate: max
  connections: 8
  warmup: 0s
  baseline: 100ms
  retry: {times: 1000, backoff: 1ms, max_backoff: 10ms}
  transactions:
    transfer:
      let: {from: "uniform(1, 6)", to: "uniform(1, 6)"}
      steps:
        - UPDATE accounts SET points = points - 1 WHERE id = :from
        - UPDATE accounts SET points = points + 1 WHERE id = :to
    # The rest only give the tests their statements.
    single:
      weight: 0
      let: {n: 1}
      steps:
        - SELECT points FROM accounts WHERE id = :n
        - SELECT points FROM accounts WHERE card = :n
        - SELECT points FROM accounts WHERE id = :n FOR UPDATE
        - INSERT INTO visits (id, account, day) VALUES (:n, :n, '2027-01-01')
        - SELECT LAST_INSERT_ID() FROM accounts WHERE id = :n
    alike:
      weight: 0
      let: {some: "[3, 4, 5, 6, 7, 8]", none: "[]", n: 5}
      steps:
        - SELECT COUNT(*), SUM(spent), MIN(day), MAX(spent), COALESCE(SUM(id * 1e0), 0) FROM visits
        - SELECT COUNT(*), SUM(spent), MIN(day) FROM visits WHERE id = :n
        - SELECT COUNT(*), SUM(spent) FROM visits WHERE account IN (:none)
        - SELECT id, points FROM accounts WHERE id IN (:some) ORDER BY id DESC FOR UPDATE
        - SELECT id, spent, day FROM visits ORDER BY spent, day DESC, id LIMIT :n
        - SELECT id FROM accounts a WHERE NOT EXISTS (SELECT 1 FROM visits WHERE account = a.id) ORDER BY id
        - SELECT id FROM accounts WHERE id IN (SELECT account FROM visits WHERE spent > 90) ORDER BY 1
        - |
          SELECT a.id, t.rate, AVG(v.spent) FROM accounts a JOIN tiers t ON t.id = a.tier
          LEFT JOIN visits v ON v.account = a.id GROUP BY a.id, t.rate ORDER BY id
        - UPDATE tiers SET rate = rate + :n WHERE id > 1
        - UPDATE visits SET spent = spent + 1 WHERE day < '2027-03-01'
        - |
          UPDATE (SELECT account, COUNT(*) AS times FROM visits GROUP BY account) v
          JOIN accounts a ON a.id = v.account SET a.tier = 1 + v.times % 3
        - DELETE FROM visits WHERE account IN (:some)
        - SELECT SUM(t.rate), SUM(v.spent) FROM visits v JOIN accounts a ON a.id = v.account JOIN tiers t ON t.id = a.tier

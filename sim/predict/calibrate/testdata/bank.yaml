# Each transaction locks in another way, and none as the built-in scenarios do.
format: 1
name: bank
params: {accounts: 2000}
tables:
  accounts:
    ddl: CREATE TABLE accounts (id INT PRIMARY KEY, balance INT NOT NULL)
    rows: accounts
    columns: {id: row, balance: 100}
  cards:
    ddl: CREATE TABLE cards (code VARCHAR(12) PRIMARY KEY, account INT NOT NULL)
    rows: accounts
    columns: {code: "'c, ' + string(row)", account: "permute(row, accounts)"}
  entries:
    ddl: CREATE TABLE entries (id INT AUTO_INCREMENT PRIMARY KEY, account INT NOT NULL, amount INT NOT NULL, KEY by_account (account))
    rows: accounts * 3
    columns: {id: row, account: "(row - 1) % accounts + 1", amount: 1}
  rates:
    ddl: CREATE TABLE rates (id INT PRIMARY KEY, percent INT NOT NULL)
    rows: 100
    columns: {id: row, percent: row}
traffic:
  rate: 100
  connections: 4
  transactions:
    pay:
      let:
        code: "'c, ' + string(uniform(1, accounts))"
      steps:
        - SELECT account AS payer FROM cards WHERE code = :code FOR SHARE
        - UPDATE accounts SET balance = balance - 1 WHERE id = :payer
        - INSERT INTO entries (account, amount) VALUES (:payer, -1)
    reprice:
      weight: 0.1
      steps:
        - UPDATE rates SET percent = percent + 1 WHERE id = 7
        - SELECT MAX(percent) FROM rates FOR UPDATE
job:
  find: SELECT id FROM accounts WHERE id % 4 = 0
  batch: 25
  steps:
    - UPDATE entries FORCE INDEX (by_account) SET amount = amount + 1 WHERE account IN (:keys)
    - UPDATE accounts SET balance = balance + 1 WHERE id IN (:keys)

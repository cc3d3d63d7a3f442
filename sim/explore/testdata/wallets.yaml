format: 1
name: wallets
seed: 1
params:
  wallets: 1000
tables:
  wallet:
    ddl: CREATE TABLE wallet (id INT PRIMARY KEY, cents DECIMAL(9,2) NOT NULL, note VARCHAR(20), tag BINARY(2) DEFAULT x'00ff')
    rows: wallets
    columns:
      id: row
      cents: 500
      note: '"it''s \\ here"'
  hold:
    ddl: CREATE TABLE hold (wallet_id INT PRIMARY KEY, FOREIGN KEY (wallet_id) REFERENCES wallet (id))
    rows: 0
traffic:
  rate: 10
  transactions:
    pay:
      let:
        payer: uniform(1, wallets)
        payee: uniform(1, wallets)
      steps:
        - UPDATE wallet SET cents = cents - 1 WHERE id = :payer
        - UPDATE wallet SET cents = cents + 1 WHERE id = :payee
variants:
  two-keys: {}
  sorted:
    traffic:
      transactions:
        pay:
          let:
            low: min(payer, payee)
            high: max(payer, payee)
          steps:
            - UPDATE wallet SET cents = cents - 1 WHERE id = :low
            - UPDATE wallet SET cents = cents + 1 WHERE id = :high
  list:
    traffic:
      transactions:
        pay:
          let:
            ids: map(1..3, uniform(1, wallets))
          steps:
            - over: ids
              each:
                - UPDATE wallet SET cents = cents - 1 WHERE id = :item
  in-a-loop:
    traffic:
      transactions:
        pay:
          steps:
            - over: 1..3
              each:
                - let:
                    one: uniform(1, wallets)
                - UPDATE wallet SET cents = cents - 1 WHERE id = :one
  missing-row:
    traffic:
      transactions:
        pay:
          steps:
            - SELECT wallet_id FROM hold WHERE wallet_id = :payer FOR UPDATE
            - INSERT INTO hold VALUES (:payer)
  procedure:
    setup:
      - CREATE PROCEDURE charge(who INT) UPDATE wallet SET cents = cents - 1 WHERE id = who
    traffic:
      transactions:
        pay:
          steps:
            - CALL charge(:payer)
            - CALL charge(:payee)

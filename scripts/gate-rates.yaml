# What scripts/gate-rates.sh measures the gate's error rates on.
format: 1
name: gate-rates
trials: 8
params: {users: 24_000, today: 2027-01-31}

tables:
  carts:
    ddl: |
      CREATE TABLE carts (id BIGINT PRIMARY KEY, user_id INT NOT NULL, ends_on DATE NOT NULL,
                          items INT NOT NULL, note CHAR(40), KEY by_user (user_id))
    rows: users * 3
    columns:
      id: row
      user_id: uniform(1, users)
      ends_on: add_days(today, uniform(-10, 20))
      items: 0
      note: text(40)

snapshot: {age: 0s}
traffic:
  rate: 400
  connections: 8
  warmup: 100ms
  baseline: 100ms
  drain: 100ms
  transactions:
    add-item:
      weight: 4
      let:
        id: uniform(1, users * 3)
      steps:
        - UPDATE carts SET items = items + 1 WHERE id = :id
    view:
      let:
        user: uniform(1, users)
      steps:
        - SELECT SUM(items) FROM carts WHERE user_id = :user

job:
  find: SELECT id FROM carts WHERE ends_on < :today
  workers: 2
  steps:
    - DELETE FROM carts WHERE id IN (:keys) AND ends_on < :today

invariants:
  none-left: SELECT id FROM carts WHERE ends_on < :today

variants:
  base: {}
  unchanged: {}
  slower:
    description: A quarter more rows to scan and delete.
    params: {users: 30_000}
  no-index:
    setup:
      - ALTER TABLE carts DROP KEY by_user

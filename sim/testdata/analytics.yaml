format: 1
name: sales
tables:
  sales:
    ddl: CREATE TABLE sales (id INT AUTO_INCREMENT PRIMARY KEY, shop VARCHAR(8) NOT NULL, price DECIMAL(8, 2) NOT NULL)
    rows: 500
    columns:
      shop: choice('north', 'south', "o'er")
      price: decimal(1, 99)
traffic:
  rate: 200
  connections: 2
  warmup: 0s
  baseline: 200ms
  duration: 300ms
  transactions:
    sell:
      steps:
        - INSERT INTO sales (shop, price) VALUES ('north', 1.5)
analytics:
  think: 5ms
  sync_every: 100ms
  queries:
    takings:
      let:
        shops: "['north', \"o'er\"]"
      sql: SELECT shop, SUM(price) AS total FROM `sales` WHERE shop IN (:shops) GROUP BY shop
variants:
  primary: {}
  copy:
    analytics: {run_on: olap}
  cube:
    analytics:
      run_on: olap
      build:
        - CREATE TABLE totals AS SELECT shop, SUM(price) AS total FROM sales GROUP BY shop
      refresh:
        - DELETE FROM totals
        - INSERT INTO totals SELECT shop, SUM(price) FROM sales GROUP BY shop
      queries:
        takings:
          sql_olap: FROM totals WHERE shop IN (:shops)
  beside-a-job:
    extends: cube
    traffic: {drain: 1s}
    job:
      find: SELECT id FROM sales WHERE shop = 'south'
      steps:
        - DELETE FROM sales WHERE id IN (:keys)
    invariants:
      none-left: SELECT id FROM sales WHERE shop = 'south'

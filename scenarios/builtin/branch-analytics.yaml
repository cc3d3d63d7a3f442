format: 1
name: branch-analytics
description: >-
  A bank's analysts slice its transactions by region, branch, product and hour
  while tellers and customers post new ones.
seed: 1

params:
  regions: 6
  branches: 60
  accounts: 30_000
  history: 400_000      # postings before the traffic starts
  days: 90              # that they cover, today included
  today: 2027-03-31
  rate: 300
sizes:
  large:
    branches: 300
    accounts: 1_000_000
    history: 20_000_000
    days: 365

tables:
  regions:
    ddl: CREATE TABLE regions (id SMALLINT PRIMARY KEY, name VARCHAR(24) NOT NULL)
    rows: regions
    columns:
      id: row
      name: "'Region ' + pad(row, 2)"

  branches:
    ddl: CREATE TABLE branches (id SMALLINT PRIMARY KEY, region_id SMALLINT NOT NULL, name VARCHAR(24) NOT NULL, KEY (region_id))
    rows: branches
    columns:
      id: row
      region_id: (row - 1) % regions + 1
      name: "'Branch ' + pad(row, 3)"

  products:
    ddl: CREATE TABLE products (id TINYINT PRIMARY KEY, name VARCHAR(24) NOT NULL)
    rows: 6
    columns:
      id: row
      name: "['current', 'savings', 'card', 'loan', 'mortgage', 'business'][row - 1]"

  accounts:
    ddl: |
      CREATE TABLE accounts (
        id INT PRIMARY KEY,
        branch_id SMALLINT NOT NULL,
        product_id TINYINT NOT NULL,
        holder VARCHAR(40) NOT NULL,
        opening_cents BIGINT NOT NULL,  -- the balance when the traffic starts
        balance_cents BIGINT NOT NULL
      )
    rows: accounts
    columns:
      id: row
      # stable() gives an account the same branch and product here as in its postings.
      branch_id: stable(row, 1, branches)
      product_id: stable(row + accounts, 1, 6)
      holder: text(8, 24)
      opening_cents: uniform(10_000, 2_000_000)
      balance_cents: opening_cents

  postings:
    ddl: |
      CREATE TABLE postings (
        id BIGINT AUTO_INCREMENT PRIMARY KEY,
        account_id INT NOT NULL,
        branch_id SMALLINT NOT NULL,
        product_id TINYINT NOT NULL,
        kind ENUM('cash', 'card', 'transfer') NOT NULL,
        posted_at DATETIME NOT NULL,
        cents BIGINT NOT NULL,
        narrative VARCHAR(60) NOT NULL,
        KEY by_account (account_id)
      )
    rows: history
    let:
      day: add_days(today, floor((row - 1) * days / history) - days + 1)
    columns:
      id: row
      account_id: uniform(1, accounts)
      branch_id: stable(account_id, 1, branches)
      product_id: stable(account_id + accounts, 1, 6)
      kind: weighted('cash', 2, 'card', 5, 'transfer', 3)
      posted_at: add_seconds(day, floor(min(max(normal(46_800, 10_800), 0), 86_399)))   # busiest at 13:00
      cents: choice(-1, 1) * (1 + floor(exponential(8_000)))
      narrative: text(12, 40)

traffic:
  rate: rate
  connections: 16
  duration: 5s
  transactions:
    balance:
      weight: 4
      let:
        account: uniform(1, accounts)
      steps:
        - SELECT balance_cents FROM accounts WHERE id = :account
    statement:
      weight: 2
      let:
        account: uniform(1, accounts)
      steps:
        - SELECT posted_at, cents, narrative FROM postings WHERE account_id = :account ORDER BY id DESC LIMIT 10
    post:
      weight: 3
      let:
        account: uniform(1, accounts)
        amount: choice(-1, 1) * uniform(100, 30_000)
        channel: choice('cash', 'card')
        clock: add_seconds(today, 50_400 + floor(request / rate))
        words: text(12, 40)
      steps:
        - SELECT branch_id, product_id FROM accounts WHERE id = :account FOR UPDATE
        - UPDATE accounts SET balance_cents = balance_cents + :amount WHERE id = :account
        - >-
          INSERT INTO postings (account_id, branch_id, product_id, kind, posted_at, cents, narrative)
          VALUES (:account, :branch_id, :product_id, :channel, :clock, :amount, :words)
    transfer:
      weight: 1
      let:
        payer: uniform(1, accounts)
        payee: (payer + uniform(0, accounts - 2)) % accounts + 1
        amount: uniform(100, 30_000)
        clock: add_seconds(today, 50_400 + floor(request / rate))
        words: text(12, 40)
      steps:
        - UPDATE accounts SET balance_cents = balance_cents + IF(id = :payer, -1, 1) * :amount WHERE id IN (:payer, :payee)
        - >-
          INSERT INTO postings (account_id, branch_id, product_id, kind, posted_at, cents, narrative)
          SELECT id, branch_id, product_id, 'transfer', :clock, IF(id = :payer, -1, 1) * :amount, :words
          FROM accounts WHERE id IN (:payer, :payee)

# Two wide questions, two narrow ones, and a drill-down that no aggregate can answer.
# They sum before they join, which lets MySQL read only a range of one index.
analytics:
  streams: 2
  think: 100ms
  sync_every: 1s
  queries:
    region-by-product:
      let:
        since: add_days(today, -uniform(7, 60))
      sql: |
        SELECT r.name AS region, d.name AS product, SUM(p.n) AS n, SUM(p.net) AS net
        FROM (SELECT branch_id, product_id, COUNT(*) AS n, SUM(cents) AS net
              FROM postings WHERE posted_at >= :since GROUP BY branch_id, product_id) p
        JOIN branches b ON b.id = p.branch_id JOIN regions r ON r.id = b.region_id JOIN products d ON d.id = p.product_id
        GROUP BY r.name, d.name
    busy-hours:
      let:
        product: uniform(1, 6)
        since: add_days(today, -28)
      sql: |
        SELECT HOUR(posted_at) AS posted_hour, COUNT(*) AS n, SUM(ABS(cents)) AS turnover
        FROM postings WHERE product_id = :product AND posted_at >= :since GROUP BY posted_hour
    branch-ranking:
      let:
        region: uniform(1, regions)
        since: add_days(today, -uniform(7, 60))
        until: add_days(since, 7)
      sql: |
        SELECT b.name AS branch, p.turnover
        FROM (SELECT branch_id, SUM(ABS(cents)) AS turnover
              FROM postings WHERE posted_at >= :since AND posted_at < :until GROUP BY branch_id) p
        JOIN branches b ON b.id = p.branch_id
        WHERE b.region_id = :region ORDER BY p.turnover DESC, branch LIMIT 10
    today-so-far:
      sql: |
        SELECT r.name AS region, p.posted_hour, SUM(p.n) AS n, SUM(p.net) AS net
        FROM (SELECT branch_id, HOUR(posted_at) AS posted_hour, COUNT(*) AS n, SUM(cents) AS net
              FROM postings WHERE posted_at >= :today GROUP BY branch_id, posted_hour) p
        JOIN branches b ON b.id = p.branch_id JOIN regions r ON r.id = b.region_id
        GROUP BY r.name, p.posted_hour
    largest-postings:
      let:
        branch: uniform(1, branches)
        since: add_days(today, -7)
      sql: |
        SELECT id, account_id, cents FROM postings
        WHERE branch_id = :branch AND posted_at >= :since ORDER BY ABS(cents) DESC, id LIMIT 20

invariants:
  balances-match-postings: |
    SELECT a.id, a.balance_cents FROM accounts a
    LEFT JOIN (SELECT account_id, SUM(cents) AS moved FROM postings WHERE id > :history GROUP BY account_id) p ON p.account_id = a.id
    WHERE a.balance_cents <> a.opening_cents + COALESCE(p.moved, 0)
  transfers-net-to-zero: |
    SELECT SUM(cents) AS net FROM postings WHERE id > :history AND kind = 'transfer' HAVING net <> 0

slo:
  traffic.p99_ms: 50
  analytics.p99_ms: 1000
  analytics.freshness_max_seconds: 5

variants:
  row-store:
    description: The primary answers, from covering indexes by time, by branch and by product.
    setup:
      - |
        ALTER TABLE postings
          ADD KEY by_time (posted_at, branch_id, product_id, cents),
          ADD KEY by_branch (branch_id, posted_at, cents, account_id),
          ADD KEY by_product (product_id, posted_at, cents)
      - ANALYZE TABLE postings

  # Live postings fall on the open day, so a refresh makes that day again.
  star:
    description: A columnar fact table, sorted by day and branch, with its dimensions.
    analytics:
      run_on: olap
      build:
        - &dim_branch |
          CREATE TABLE dim_branch AS
          SELECT b.id AS branch_id, b.name AS branch, b.region_id, r.name AS region
          FROM branches b JOIN regions r ON r.id = b.region_id
        - &dim_product CREATE TABLE dim_product AS SELECT id AS product_id, name AS product FROM products
        - |
          CREATE VIEW new_facts AS
          SELECT id, posted_at::DATE AS posted_on, hour(posted_at) AS posted_hour, branch_id, product_id, account_id, cents
          FROM postings
        - CREATE TABLE facts AS FROM new_facts ORDER BY posted_on, branch_id
      refresh:
        - DELETE FROM facts WHERE posted_on >= :today
        - INSERT INTO facts FROM new_facts WHERE posted_on >= :today ORDER BY posted_on, branch_id
      queries:
        region-by-product:
          sql_olap: |
            SELECT region, product, SUM(n), SUM(net)
            FROM (SELECT branch_id, product_id, COUNT(*) AS n, SUM(cents) AS net FROM facts WHERE posted_on >= :since GROUP BY ALL)
            JOIN dim_branch USING (branch_id) JOIN dim_product USING (product_id) GROUP BY ALL
        busy-hours:
          sql_olap: |
            SELECT posted_hour, COUNT(*), SUM(ABS(cents)) FROM facts
            WHERE product_id = :product AND posted_on >= :since GROUP BY ALL
        branch-ranking:
          sql_olap: |
            SELECT branch, SUM(ABS(cents)) AS turnover FROM facts JOIN dim_branch USING (branch_id)
            WHERE region_id = :region AND posted_on >= :since AND posted_on < :until
            GROUP BY ALL ORDER BY turnover DESC, branch LIMIT 10
        today-so-far:
          sql_olap: |
            SELECT region, posted_hour, COUNT(*), SUM(cents) FROM facts JOIN dim_branch USING (branch_id)
            WHERE posted_on >= :today GROUP BY ALL
        largest-postings:
          sql_olap: |
            SELECT id, account_id, cents FROM facts
            WHERE branch_id = :branch AND posted_on >= :since ORDER BY ABS(cents) DESC, id LIMIT 20

  cube:
    description: Daily and hourly aggregates. The drill-down reads the plain copy that feeds them.
    analytics:
      run_on: olap
      build:
        - *dim_branch
        - *dim_product
        - |
          CREATE VIEW new_daily AS
          SELECT posted_at::DATE AS posted_on, branch_id, product_id,
                 COUNT(*) AS n, SUM(cents)::BIGINT AS net, SUM(ABS(cents))::BIGINT AS turnover
          FROM postings GROUP BY ALL
        - |
          CREATE VIEW new_hourly AS
          SELECT posted_at::DATE AS posted_on, hour(posted_at) AS posted_hour, region_id, product_id,
                 COUNT(*) AS n, SUM(cents)::BIGINT AS net, SUM(ABS(cents))::BIGINT AS turnover
          FROM postings JOIN dim_branch USING (branch_id) GROUP BY ALL
        - CREATE TABLE daily AS FROM new_daily ORDER BY posted_on, branch_id
        - CREATE TABLE hourly AS FROM new_hourly ORDER BY posted_on, posted_hour
      refresh:
        - DELETE FROM daily WHERE posted_on >= :today
        - INSERT INTO daily FROM new_daily WHERE posted_on >= :today
        - DELETE FROM hourly WHERE posted_on >= :today
        - INSERT INTO hourly FROM new_hourly WHERE posted_on >= :today
      queries:
        region-by-product:
          sql_olap: |
            SELECT region, product, SUM(n), SUM(net)
            FROM (SELECT branch_id, product_id, SUM(n) AS n, SUM(net) AS net FROM daily WHERE posted_on >= :since GROUP BY ALL)
            JOIN dim_branch USING (branch_id) JOIN dim_product USING (product_id) GROUP BY ALL
        busy-hours:
          sql_olap: |
            SELECT posted_hour, SUM(n), SUM(turnover) FROM hourly
            WHERE product_id = :product AND posted_on >= :since GROUP BY ALL
        branch-ranking:
          sql_olap: |
            SELECT branch, SUM(turnover) AS total FROM daily JOIN dim_branch USING (branch_id)
            WHERE region_id = :region AND posted_on >= :since AND posted_on < :until
            GROUP BY ALL ORDER BY total DESC, branch LIMIT 10
        today-so-far:
          sql_olap: |
            SELECT r.name, posted_hour, SUM(n), SUM(net) FROM hourly JOIN regions r ON r.id = region_id
            WHERE posted_on >= :today GROUP BY ALL

format: 1
name: points-expiry
description: >-
  A loyalty platform expires points at month-end while purchases, redemptions
  and balance reads go on.
seed: 1

params:
  customers: 40_000
  lots_each: 4          # lots of points that a customer starts with
  due_percent: 30       # customers with a lot that has expired
  today: 2027-01-31
  long_ago: 2020-01-01 00:00:00   # when loaded rows were last changed, for a watermark sync
  rate: 400
  skew: 0.8             # of activity over customers; 0 is even
sizes:
  month-end:
    customers: 1_000_000

tables:
  tiers:
    ddl: |
      CREATE TABLE tiers (
        id TINYINT PRIMARY KEY,
        name VARCHAR(16) NOT NULL,
        earn_percent SMALLINT NOT NULL,
        valid_days SMALLINT NOT NULL
      )
    rows: 3
    columns:
      id: row
      name: "['bronze', 'silver', 'gold'][row - 1]"
      earn_percent: 75 + 25 * row
      valid_days: 185 + 180 * row

  customers:
    ddl: |
      CREATE TABLE customers (
        id INT PRIMARY KEY,
        tier_id TINYINT NOT NULL,
        balance INT NOT NULL,
        name VARCHAR(40) NOT NULL,
        email VARCHAR(80) NOT NULL,
        address VARCHAR(160) NOT NULL,
        joined_on DATE NOT NULL,
        updated_at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6)
      )
    rows: customers
    columns:
      id: row
      tier_id: weighted(1, 70, 2, 22, 3, 8)
      # stable() gives each lot the same points here as in its own row below.
      balance: "sum(0..lots_each - 1, stable(row + # * customers, 20, 500))"
      name: text(8, 24)
      email: text(8, 20) + "@example.com"
      address: text(50, 110)
      joined_on: add_days(today, -uniform(400, 4000))
      updated_at: long_ago

  # Lots are numbered as they were earned, so a customer's lots lie far apart,
  # and only the oldest can be due.
  lots:
    ddl: |
      CREATE TABLE lots (
        id BIGINT AUTO_INCREMENT PRIMARY KEY,
        customer_id INT NOT NULL,
        earned INT NOT NULL,
        spent INT NOT NULL DEFAULT 0,
        remaining INT NOT NULL,
        expires_on DATE NOT NULL,
        receipt CHAR(36) NOT NULL,
        updated_at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6),
        KEY by_customer (customer_id)
      )
    rows: customers * lots_each
    let:
      due: row <= customers && permute(row, customers) * 100 <= customers * due_percent
    columns:
      id: row
      customer_id: (row - 1) % customers + 1
      earned: stable(row, 20, 500)
      remaining: earned
      expires_on: "add_days(today, due ? -uniform(0, 30) : uniform(1, 365))"
      receipt: uuid()
      updated_at: long_ago

  # No unique key guards the ledger: the audit must be able to see a lot expire twice.
  expiry_ledger:
    ddl: |
      CREATE TABLE expiry_ledger (
        id BIGINT AUTO_INCREMENT PRIMARY KEY,
        lot_id BIGINT NOT NULL,
        customer_id INT NOT NULL,
        points INT NOT NULL,
        expired_on DATE NOT NULL
      )

  expiry_batches:
    ddl: |
      CREATE TABLE expiry_batches (
        id INT PRIMARY KEY,
        state ENUM('staged', 'done') NOT NULL DEFAULT 'staged'
      )

  expiry_batch_items:
    ddl: |
      CREATE TABLE expiry_batch_items (
        batch_id INT NOT NULL,
        customer_id INT NOT NULL,
        PRIMARY KEY (batch_id, customer_id)
      )

# Every request that writes locks its customer first, and then the lots.
traffic:
  rate: rate
  connections: 32
  transactions:
    balance:
      weight: 5
      let:
        customer: permute(zipf(1, customers, skew), customers)
      steps:
        - |
          SELECT c.balance, MIN(l.expires_on) AS next_expiry
          FROM customers c LEFT JOIN lots l ON l.customer_id = c.id AND l.remaining > 0
          WHERE c.id = :customer GROUP BY c.id, c.balance

    purchase:
      weight: 3
      let:
        customer: permute(zipf(1, customers, skew), customers)
        amount: uniform(5, 300)
        receipt: uuid()
      steps:
        - |
          SELECT (SELECT earn_percent FROM tiers WHERE id = tier_id) AS earn_percent,
                 (SELECT valid_days FROM tiers WHERE id = tier_id) AS valid_days
          FROM customers WHERE id = :customer FOR UPDATE
        - let:
            points: int(amount * earn_percent / 100)
            expires: add_days(today, valid_days)
        - |
          INSERT INTO lots (customer_id, earned, remaining, expires_on, receipt)
          VALUES (:customer, :points, :points, :expires, :receipt)
        - UPDATE customers SET balance = balance + :points WHERE id = :customer

    # Spends from the lot that expires first, which may be one that is due tonight.
    redemption:
      weight: 2
      let:
        customer: permute(zipf(1, customers, skew), customers)
        wanted: uniform(10, 400)
      steps:
        - SELECT balance FROM customers WHERE id = :customer FOR UPDATE
        - |
          SELECT id AS lot, remaining FROM lots WHERE customer_id = :customer AND remaining > 0
          ORDER BY expires_on, id LIMIT 1
        - when: lot != nil
          steps:
            - let:
                points: min(wanted, remaining)
            - UPDATE lots SET remaining = remaining - :points, spent = spent + :points WHERE id = :lot AND remaining >= :points
            - sql: UPDATE customers SET balance = balance - :points WHERE id = :customer
              when: affected == 1

# The legacy job: scan, stage the keys, lock each batch's lots, then work through
# it customer by customer. It takes lots before customers; the traffic does the opposite.
job:
  find: SELECT DISTINCT customer_id FROM lots WHERE expires_on <= :today AND remaining > 0
  find_on: primary
  batch: 500
  workers: 4
  stage:
    - INSERT INTO expiry_batches (id) VALUES (:batch)
    - INSERT INTO expiry_batch_items (batch_id, customer_id) SELECT :batch, customer_id FROM :rows AS found
  steps:
    - SELECT state FROM expiry_batches WHERE id = :batch FOR UPDATE
    - |
      SELECT l.id FROM expiry_batch_items i STRAIGHT_JOIN lots l ON l.customer_id = i.customer_id
      WHERE i.batch_id = :batch FOR UPDATE
    - each:
        - SELECT tier_id, balance FROM customers WHERE id = :key
        - SELECT name AS tier FROM tiers WHERE id = :tier_id
        - |
          SELECT COALESCE(SUM(remaining), 0) AS due FROM lots
          WHERE customer_id = :key AND expires_on <= :today FOR UPDATE
        - sql: UPDATE customers SET balance = balance - :due WHERE id = :key
          when: due > 0
    - |
      INSERT INTO expiry_ledger (lot_id, customer_id, points, expired_on)
      SELECT id, customer_id, remaining, :today FROM lots FORCE INDEX (by_customer)
      WHERE customer_id IN (:keys) AND expires_on <= :today AND remaining > 0
    - |
      UPDATE lots FORCE INDEX (by_customer) SET remaining = 0
      WHERE customer_id IN (:keys) AND expires_on <= :today AND remaining > 0
    - UPDATE expiry_batches SET state = 'done' WHERE id = :batch

invariants:
  balances-equal-lots: |
    SELECT c.id, c.balance, l.points
    FROM customers c
    LEFT JOIN (SELECT customer_id, SUM(remaining) AS points FROM lots GROUP BY customer_id) l ON l.customer_id = c.id
    WHERE c.balance <> COALESCE(l.points, 0)
  nothing-expires-twice: SELECT lot_id, COUNT(*) AS times FROM expiry_ledger GROUP BY lot_id HAVING COUNT(*) > 1
  nothing-spent-expires: |
    SELECT l.id, l.earned, l.spent, l.remaining, e.points AS expired
    FROM lots l
    LEFT JOIN (SELECT lot_id, SUM(points) AS points FROM expiry_ledger GROUP BY lot_id) e ON e.lot_id = l.id
    WHERE l.earned <> l.spent + l.remaining + COALESCE(e.points, 0) OR l.remaining < 0
  nothing-expires-early: |
    SELECT l.id, l.expires_on FROM expiry_ledger e JOIN lots l ON l.id = e.lot_id WHERE l.expires_on > :today
  nothing-due-is-left: SELECT id, remaining FROM lots WHERE expires_on <= :today AND remaining > 0

slo:
  traffic.p99_ms: 100
  job.seconds: 600

default_variants: [inline, inline-tuned, offloaded]

variants:
  inline:
    description: The legacy job, which scans, stages, locks a batch and works through it row by row.

  inline-tuned:
    description: No new infrastructure, but an index, the traffic's lock order and short set-based batches.
    setup:
      - ALTER TABLE lots ADD KEY by_expiry (expires_on, remaining, customer_id)
    job: &tuned
      find: SELECT customer_id, id AS lot FROM lots WHERE expires_on <= :today AND remaining > 0
      batching: range
      batch: 200
      workers: 2
      isolation: read committed
      stage: []
      steps:
        # Whoever holds a customer's lock has that customer's lots to itself.
        - SELECT COUNT(*) FROM customers FORCE INDEX (PRIMARY) WHERE id IN (:keys) FOR UPDATE
        - |
          INSERT INTO expiry_ledger (lot_id, customer_id, points, expired_on)
          SELECT id, customer_id, remaining, :today FROM lots FORCE INDEX (PRIMARY)
          WHERE id IN (:lot) AND expires_on <= :today AND remaining > 0
        - |
          UPDATE (SELECT customer_id, SUM(remaining) AS points FROM lots FORCE INDEX (PRIMARY)
                  WHERE id IN (:lot) AND expires_on <= :today AND remaining > 0 GROUP BY customer_id) AS due
          STRAIGHT_JOIN customers c ON c.id = due.customer_id
          SET c.balance = c.balance - due.points
        - sql: UPDATE lots FORCE INDEX (PRIMARY) SET remaining = 0 WHERE id IN (:lot) AND expires_on <= :today AND remaining > 0
          guard: true

  offloaded:
    description: The OLAP store finds who is due; consumers take modulo batches and write with guards, in the traffic's lock order.
    job:
      <<: *tuned
      find_on: olap
      batching: modulo
      workers: 4

  offloaded-tuned:
    description: The writes, batches and workers of inline-tuned, with the search on the OLAP store in place of the index.
    job:
      <<: *tuned
      find_on: olap

  offloaded-paced:
    description: offloaded-tuned at a fixed pace, which takes longer and is gentler each second.
    extends: offloaded-tuned
    job:
      pace: 4000

  # The other cures. Each changes one choice of inline-tuned, but for procedure, which changes one of inline.
  throttled:
    description: inline-tuned at a fixed pace.
    extends: inline-tuned
    job:
      pace: 4000

  adaptive:
    description: inline-tuned under a controller that sizes and paces its batches to hold the traffic's p99.
    extends: inline-tuned
    job:
      adaptive: {}

  prioritized:
    description: inline-tuned under service levels, in which the traffic has 800 shares and the job 200.
    extends: inline-tuned
    admission:
      levels:
        live: {workloads: [traffic], type: interactive, shares: 800, timeout: 30ms}
        bulk: {workloads: [job], type: batch, shares: 200, timeout: 5s, concurrency: 1}

  off-peak:
    description: inline-tuned, only in the nights of a day of 6 seconds that has the same mean rate.
    extends: inline-tuned
    traffic:
      cycle:
        - {level: 1, to: 0.25, for: 500ms}
        - {level: 0.25, for: 2s}
        - {level: 0.25, to: 1.75, for: 1s}
        - {level: 1.75, for: 2s}
        - {level: 1.75, to: 1, for: 500ms}
    job:
      off_peak: 0.5

  replica:
    description: The writes of inline-tuned, with the search on a replica in place of the index; the job waits if the replica falls behind.
    job:
      <<: *tuned
      find_on: replica
      max_replica_lag: 1s

  scaled-up:
    description: inline-tuned on a server with twice the cores and twice the memory.
    extends: inline-tuned
    server:
      scale: 2

  fail-fast:
    description: inline-tuned, but a batch skips the customers that a request has locked, and comes back for them.
    extends: inline-tuned
    job:
      fail_fast:
        claim: SELECT id FROM customers FORCE INDEX (PRIMARY) WHERE id IN (:keys)
        mode: skip locked
      # The claim takes the place of the step that locks the customers.
      steps:
        - |
          INSERT INTO expiry_ledger (lot_id, customer_id, points, expired_on)
          SELECT id, customer_id, remaining, :today FROM lots FORCE INDEX (PRIMARY)
          WHERE id IN (:lot) AND expires_on <= :today AND remaining > 0
        - |
          UPDATE (SELECT customer_id, SUM(remaining) AS points FROM lots FORCE INDEX (PRIMARY)
                  WHERE id IN (:lot) AND expires_on <= :today AND remaining > 0 GROUP BY customer_id) AS due
          STRAIGHT_JOIN customers c ON c.id = due.customer_id
          SET c.balance = c.balance - due.points
        - sql: UPDATE lots FORCE INDEX (PRIMARY) SET remaining = 0 WHERE id IN (:lot) AND expires_on <= :today AND remaining > 0
          guard: true

  procedure:
    description: The legacy job's statements and locks, unchanged, in a stored procedure that takes one round trip a batch.
    setup:
      - |
        CREATE PROCEDURE expire_batch(batch INT, due_keys JSON, today DATE, own_transaction BOOL)
        BEGIN
          DECLARE customer, tier, held, due, locked INT;
          DECLARE expired INT DEFAULT 0;
          DECLARE word VARCHAR(16);
          DECLARE finished BOOL DEFAULT FALSE;
          DECLARE each_key CURSOR FOR SELECT id FROM JSON_TABLE(due_keys, '$[*]' COLUMNS (id INT PATH '$')) AS k;
          IF own_transaction THEN START TRANSACTION; END IF;
          SELECT state INTO word FROM expiry_batches WHERE id = batch FOR UPDATE;
          SELECT COUNT(l.id) INTO locked FROM expiry_batch_items i STRAIGHT_JOIN lots l ON l.customer_id = i.customer_id
          WHERE i.batch_id = batch FOR UPDATE;
          OPEN each_key;
          customers: LOOP
            BEGIN
              DECLARE CONTINUE HANDLER FOR NOT FOUND SET finished = TRUE;
              FETCH each_key INTO customer;
            END;
            IF finished THEN LEAVE customers; END IF;
            SELECT tier_id, balance INTO tier, held FROM customers WHERE id = customer;
            SELECT name INTO word FROM tiers WHERE id = tier;
            SELECT COALESCE(SUM(remaining), 0) INTO due FROM lots
            WHERE customer_id = customer AND expires_on <= today FOR UPDATE;
            IF due > 0 THEN
              UPDATE customers SET balance = balance - due WHERE id = customer;
              SET expired = expired + 1;
            END IF;
          END LOOP;
          CLOSE each_key;
          INSERT INTO expiry_ledger (lot_id, customer_id, points, expired_on)
          SELECT l.id, l.customer_id, l.remaining, today
          FROM JSON_TABLE(due_keys, '$[*]' COLUMNS (id INT PATH '$')) AS k
          STRAIGHT_JOIN lots l FORCE INDEX (by_customer) ON l.customer_id = k.id
          WHERE l.expires_on <= today AND l.remaining > 0;
          UPDATE JSON_TABLE(due_keys, '$[*]' COLUMNS (id INT PATH '$')) AS k
          STRAIGHT_JOIN lots l FORCE INDEX (by_customer) ON l.customer_id = k.id
          SET l.remaining = 0 WHERE l.expires_on <= today AND l.remaining > 0;
          UPDATE expiry_batches SET state = 'done' WHERE id = batch;
          IF own_transaction THEN COMMIT; END IF;
          SELECT expired;
        END
    job:
      steps:
        - sql: CALL expire_batch(:batch, JSON_ARRAY(:keys), :today, :own_transaction)
          guard: true

  # A purchase only adds a lot that is not due, so it needed its customer's lock for
  # the balance alone. A redemption must still keep the job off its lots.
  write-behind:
    description: inline-tuned, beside purchases that take no lock on the customer and buffer the points for its balance.
    extends: inline-tuned
    traffic:
      write_behind: {every: 250ms}
      transactions:
        purchase:
          steps:
            - |
              SELECT (SELECT earn_percent FROM tiers WHERE id = tier_id) AS earn_percent,
                     (SELECT valid_days FROM tiers WHERE id = tier_id) AS valid_days
              FROM customers WHERE id = :customer
            - let:
                points: int(amount * earn_percent / 100)
                expires: add_days(today, valid_days)
            - |
              INSERT INTO lots (customer_id, earned, remaining, expires_on, receipt)
              VALUES (:customer, :points, :points, :expires, :receipt)
            - sql: UPDATE customers SET balance = balance + :points WHERE id = :customer
              behind: {key: customer, sum: points}

  partitioned:
    description: inline-tuned on two servers that share one machine, split by customer, with transfers between customers.
    extends: inline-tuned
    shards:
      count: 2
      partition:
        customers: id
        lots: customer_id
        expiry_ledger: customer_id
        expiry_batch_items: customer_id
      replicate: [tiers]
      by_batch: [expiry_batches]
    job:
      workers: 1   # on each shard
    traffic:
      transactions:
        # As on one server, but the write names its customer, or it would go to every shard.
        redemption:
          steps:
            - SELECT balance FROM customers WHERE id = :customer FOR UPDATE
            - |
              SELECT id AS lot, remaining FROM lots WHERE customer_id = :customer AND remaining > 0
              ORDER BY expires_on, id LIMIT 1
            - when: lot != nil
              steps:
                - let:
                    points: min(wanted, remaining)
                - |
                  UPDATE lots SET remaining = remaining - :points, spent = spent + :points
                  WHERE id = :lot AND customer_id = :customer AND remaining >= :points
                - sql: UPDATE customers SET balance = balance - :points WHERE id = :customer
                  when: affected == 1

        # Gives points from the lot that expires last, which keep their date. It locks
        # the giver first, so two transfers can deadlock, also across shards.
        transfer:
          weight: 0.5
          let:
            giver: permute(zipf(1, customers, skew), customers)
            taker: permute(zipf(1, customers, skew), customers)
            wanted: uniform(10, 100)
            receipt: uuid()
          steps:
            - SELECT balance FROM customers WHERE id = :giver FOR UPDATE
            - SELECT balance FROM customers WHERE id = :taker FOR UPDATE
            - |
              SELECT id AS lot, remaining, expires_on FROM lots
              WHERE customer_id = :giver AND remaining > 0 AND expires_on > :today
              ORDER BY expires_on DESC, id LIMIT 1
            - when: lot != nil
              steps:
                - let:
                    points: min(wanted, remaining)
                - |
                  UPDATE lots SET remaining = remaining - :points, earned = earned - :points
                  WHERE id = :lot AND customer_id = :giver
                - UPDATE customers SET balance = balance - :points WHERE id = :giver
                - |
                  INSERT INTO lots (customer_id, earned, remaining, expires_on, receipt)
                  VALUES (:taker, :points, :points, :expires_on, :receipt)
                - UPDATE customers SET balance = balance + :points WHERE id = :taker

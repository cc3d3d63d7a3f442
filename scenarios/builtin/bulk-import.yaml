format: 1
name: bulk-import
description: >-
  A supplier's price list is upserted in the order of its lines, while orders
  lock the same products and refer to them by foreign keys.
seed: 1

params:
  products: 50_000
  new_percent: 5        # lines for products that are not in the catalogue yet
  changed_percent: 40   # products whose price differs in the list
  rate: 300
  skew: 0.6             # of orders over products; 0 is even
sizes:
  large:
    products: 2_000_000

tables:
  products:
    ddl: |
      CREATE TABLE products (
        id INT PRIMARY KEY,
        title VARCHAR(80) NOT NULL,
        cents INT NOT NULL,
        sold INT NOT NULL DEFAULT 0
      )
    rows: products
    columns:
      id: row
      title: text(30, 80)
      cents: stable(row, 100, 20000)

  price_list:
    ddl: |
      CREATE TABLE price_list (
        line INT PRIMARY KEY,
        product_id INT NOT NULL UNIQUE,
        title VARCHAR(80) NOT NULL,
        cents INT NOT NULL
      )
    rows: products + int(products * new_percent / 100)
    columns:
      line: row
      product_id: permute(row, products + int(products * new_percent / 100))
      title: text(30, 80)
      cents: "stable(product_id, 100, 20000) + (chance(changed_percent / 100) ? uniform(1, 500) : 0)"

  orders:
    ddl: |
      CREATE TABLE orders (
        id BIGINT PRIMARY KEY,
        customer_id INT NOT NULL
      )

  order_items:
    ddl: |
      CREATE TABLE order_items (
        order_id BIGINT NOT NULL,
        product_id INT NOT NULL,
        quantity INT NOT NULL,
        cents INT NOT NULL,
        PRIMARY KEY (order_id, product_id),
        FOREIGN KEY (order_id) REFERENCES orders (id),
        FOREIGN KEY (product_id) REFERENCES products (id)
      )

traffic:
  rate: rate
  connections: 32
  warmup: 500ms
  baseline: 1s
  transactions:
    view:
      weight: 7
      let:
        product: permute(zipf(1, products, skew), products)
      steps:
        - SELECT title, cents FROM products WHERE id = :product

    # Orders take their products in the order of their ids, and for writing before
    # the foreign key takes them for reading. They never deadlock among themselves.
    order:
      weight: 3
      let:
        customer: uniform(1, 100000)
        basket: sort(uniq(map(1..uniform(1, 4), permute(zipf(1, products, skew), products))))
        quantity: uniform(1, 3)
      steps:
        - INSERT INTO orders VALUES (:request, :customer)
        - over: basket
          each:
            - UPDATE products SET sold = sold + :quantity WHERE id = :item
            - INSERT INTO order_items SELECT :request, id, :quantity, cents FROM products WHERE id = :item

job:
  find: SELECT line FROM price_list
  batch: 2000
  workers: 2
  steps:
    - |
      INSERT INTO products (id, title, cents)
      SELECT product_id, title, cents FROM price_list FORCE INDEX (PRIMARY) WHERE line IN (:keys) ORDER BY line
      ON DUPLICATE KEY UPDATE cents = price_list.cents
snapshot:
  age: 1s

invariants:
  every-price-is-imported: |
    SELECT l.line, l.cents, p.cents AS stored_cents FROM price_list l LEFT JOIN products p ON p.id = l.product_id
    WHERE NOT (p.cents <=> l.cents)
  no-sale-is-lost: |
    SELECT p.id, p.sold, i.quantity FROM products p
    LEFT JOIN (SELECT product_id, SUM(quantity) AS quantity FROM order_items GROUP BY product_id) i ON i.product_id = p.id
    WHERE p.sold <> COALESCE(i.quantity, 0)
  orders-are-whole: SELECT o.id FROM orders o LEFT JOIN order_items i ON i.order_id = o.id WHERE i.order_id IS NULL

slo:
  traffic.p99_ms: 100
  job.seconds: 600

default_variants: [legacy, sorted, changes-only]

variants:
  legacy:
    description: Large batches in the order of the list, so that each locks products all over the table.

  sorted:
    description: The same batches and workers, in the order of the products' ids.
    job:
      find: SELECT product_id FROM price_list
      steps:
        - |
          INSERT INTO products (id, title, cents)
          SELECT product_id, title, cents FROM price_list FORCE INDEX (product_id) WHERE product_id IN (:keys) ORDER BY product_id
          ON DUPLICATE KEY UPDATE cents = price_list.cents

  changes-only:
    description: Compares the list with the catalogue first, and upserts what differs in short sorted batches.
    extends: sorted
    job:
      find: |
        SELECT l.product_id FROM price_list l LEFT JOIN products p ON p.id = l.product_id
        WHERE p.id IS NULL OR p.cents <> l.cents
      batch: 200
      isolation: read committed

  offloaded:
    description: The upserts of changes-only, with the comparison on the OLAP store.
    extends: changes-only
    job:
      find_on: olap

# Rows shaped like the lots of points-expiry, 3 in 40 of them due, made on the fly
# by a view so that any number can be had without loading them. The steps do no
# work, which leaves the pipeline's own cost.
format: 1
name: wide
params:
  today: 2027-01-31
tables:
  digits:
    ddl: CREATE TABLE digits (d INT PRIMARY KEY)
setup:
  - INSERT INTO digits WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 999) SELECT i FROM n
traffic:
  rate: 1
  transactions:
    read:
      steps: [SELECT 1]
job:
  find: SELECT customer_id, id AS lot FROM lots WHERE expires_on <= :today AND remaining > 0
  find_on: olap
  workers: 2
  steps: [DO 0]
offload:
  sync: none
variants:
  range: {}
  modulo:
    job: {batching: modulo}

format: 1
name: session-cleanup
description: >-
  A sweep deletes expired sessions through the index on their expiry, while
  users sign in, browse and renew.
seed: 1

params:
  sessions: 100_000
  expired_percent: 30
  sweep: 5000           # rows that one statement of the sweep deletes
  cutoff: 2027-01-31 03:00:00
  rate: 400
sizes:
  large:
    sessions: 5_000_000

tables:
  # Tokens are random, so the order of expiry has nothing to do with the table's.
  sessions:
    ddl: |
      CREATE TABLE sessions (
        token BINARY(16) PRIMARY KEY,
        serial BIGINT NOT NULL,
        user_id INT NOT NULL,
        expires_at DATETIME NOT NULL,
        payload VARCHAR(255) NOT NULL,
        KEY by_expiry (expires_at)
      )
    rows: sessions
    columns:
      token: uuid_bytes(row)
      serial: row
      user_id: uniform(1, sessions)
      expires_at: "add_seconds(cutoff, row % 100 < expired_percent ? -uniform(1, 86400) : uniform(1, 86400))"
      payload: text(80, 200)

  renewals:
    ddl: |
      CREATE TABLE renewals (
        id BIGINT AUTO_INCREMENT PRIMARY KEY,
        token BINARY(16) NOT NULL
      )

traffic:
  rate: rate
  connections: 32
  warmup: 500ms
  baseline: 1s
  transactions:
    browse:
      weight: 5
      let:
        token: uuid_bytes(uniform(1, sessions))
      steps:
        - SELECT user_id, payload FROM sessions WHERE token = :token AND expires_at >= :cutoff

    # A session can be renewed for as long as it exists. The update locks the row
    # and then its entry in by_expiry; the sweep takes them the other way round.
    renew:
      weight: 4
      let:
        token: uuid_bytes(uniform(1, sessions))
        until: add_seconds(cutoff, 86400 + request)
      steps:
        - SELECT user_id FROM sessions WHERE token = :token FOR UPDATE
        - when: user_id != nil
          steps:
            - UPDATE sessions SET expires_at = :until WHERE token = :token
            - INSERT INTO renewals (token) VALUES (:token)

    sign-in:
      weight: 1
      let:
        serial: sessions + request
        token: uuid_bytes(serial)
        user_id: uniform(1, sessions)
        until: add_seconds(cutoff, 86400 + request)
        payload: text(80, 200)
      steps:
        - INSERT INTO sessions VALUES (:token, :serial, :user_id, :until, :payload)

# The legacy sweep repeats one statement. It does not use the keys of find,
# whose number only says how often.
job:
  find: SELECT token FROM sessions WHERE expires_at < :cutoff
  batch: sweep
  workers: 1
  steps:
    - DELETE FROM sessions WHERE expires_at < :cutoff ORDER BY expires_at LIMIT :sweep
snapshot:
  age: 1s

invariants:
  nothing-expired-is-left: SELECT serial FROM sessions WHERE expires_at < :cutoff
  renewed-sessions-survive: SELECT r.id FROM renewals r LEFT JOIN sessions s ON s.token = r.token WHERE s.token IS NULL
  live-sessions-survive: |
    SELECT COUNT(*) AS alive FROM sessions WHERE serial <= :sessions AND serial % 100 >= :expired_percent
    HAVING alive < :sessions DIV 100 * (100 - :expired_percent)

slo:
  traffic.p99_ms: 100
  job.seconds: 600

default_variants: [legacy, short-sweeps, by-key]

variants:
  legacy:
    description: DELETE with a LIMIT, through the index on expiry, until nothing is left.

  short-sweeps:
    description: The same statement and lock order, in short transactions.
    params:
      sweep: 200

  by-key:
    description: Finds the keys without locks, and deletes by primary key in short transactions.
    job:
      batch: 200
      isolation: read committed
      steps:
        - sql: DELETE s FROM sessions s FORCE INDEX (PRIMARY) WHERE token IN (:keys) AND expires_at < :cutoff
          guard: true

  offloaded:
    description: The deletes of by-key, with the search on the OLAP store.
    extends: by-key
    job:
      find_on: olap

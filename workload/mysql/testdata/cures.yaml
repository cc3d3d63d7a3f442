# The job is not idempotent, so a key that is worked on twice shows.
format: 1
name: cures
tables:
  accounts:
    ddl: CREATE TABLE accounts (id INT PRIMARY KEY, fee DECIMAL(8, 2) NOT NULL, charged DECIMAL(8, 2) NOT NULL DEFAULT 0)
    rows: 40
    columns: {id: row, fee: 1.25}
traffic:
  rate: 100
  transactions:
    read: {steps: [SELECT 1]}
job:
  find: SELECT id, fee FROM accounts WHERE id <= 10
  isolation: serializable
  retry: {times: 10_000, max_backoff: 10ms}
  steps:
    - sql: UPDATE accounts FORCE INDEX (PRIMARY) SET charged = charged + fee WHERE id IN (:keys)
      guard: true
variants:
  fail-fast:
    job:
      fail_fast:
        claim: SELECT id FROM accounts FORCE INDEX (PRIMARY) WHERE id IN (:keys)
  procedure:
    params: {trouble: 0}
    setup:
      - |
        CREATE PROCEDURE charge(due JSON, trouble INT, own BOOL)
        BEGIN
          DECLARE i, n INT DEFAULT 0;
          IF own THEN START TRANSACTION; END IF;
          WHILE i < JSON_LENGTH(due) DO
            UPDATE accounts SET charged = charged + JSON_VALUE(JSON_EXTRACT(due, CONCAT('$[', i, ']')), '$.fee')
            WHERE id = JSON_VALUE(JSON_EXTRACT(due, CONCAT('$[', i, ']')), '$.id') + 0;
            SET n = n + ROW_COUNT(), i = i + 1;
          END WHILE;
          SELECT n;
          IF trouble > 0 AND @troubled IS NULL THEN
            SET @troubled = TRUE;
            SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = trouble, MESSAGE_TEXT = 'trouble';
          END IF;
          IF own THEN COMMIT; END IF;
        END
    job:
      steps:
        - sql: CALL charge((SELECT JSON_ARRAYAGG(JSON_OBJECT('id', id, 'fee', fee)) FROM :rows AS r), :trouble, :own_transaction)
          guard: true

CREATE TABLE things (
  skipped VARCHAR(10) DEFAULT 'not copied',
  name VARCHAR(20), n INT UNSIGNED,
  tiny TINYINT, utiny TINYINT UNSIGNED, usmall SMALLINT UNSIGNED, medium MEDIUMINT, umedium MEDIUMINT UNSIGNED,
  big BIGINT, ubig BIGINT UNSIGNED, bits BIT(64), yr YEAR,
  price DECIMAL(12, 3), vast DECIMAL(65, 10), single FLOAT, wide DOUBLE,
  day DATE, moment DATETIME(6), stamp TIMESTAMP(3) NULL, span TIME(2),
  tier ENUM('gold', 'it''s', 'a,b\\c', 'é'), tags SET('x', 'y', 'z'), doc JSON,
  fixed CHAR(8), prose TEXT, western VARCHAR(20) CHARACTER SET latin1,
  padded BINARY(6), bytes VARBINARY(20), lump BLOB,
  twice BIGINT AS (tiny * 2) VIRTUAL,
  changed_at DATETIME(6) DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6),
  PRIMARY KEY (n, name)
) CHARACTER SET utf8mb4;
CREATE TABLE accounts (
  id VARBINARY(4) PRIMARY KEY, balance INT NOT NULL,
  changed_at DATETIME(6) DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6)
);
CREATE TABLE parents (id INT PRIMARY KEY);
CREATE TABLE children (id INT PRIMARY KEY, parent INT, FOREIGN KEY (parent) REFERENCES parents (id) ON DELETE CASCADE);
CREATE TABLE keyless (id INT);
CREATE TABLE unread (id INT PRIMARY KEY);

-- A small shop, for the tutorial.
CREATE TABLE customers (
  id INT AUTO_INCREMENT PRIMARY KEY,
  email VARCHAR(120) NOT NULL UNIQUE,
  joined_on DATE NOT NULL
);

CREATE TABLE carts (
  id BIGINT AUTO_INCREMENT PRIMARY KEY,
  customer_id INT NOT NULL,
  status ENUM('open', 'ordered', 'abandoned') NOT NULL,
  touched_at DATETIME NOT NULL,
  FOREIGN KEY (customer_id) REFERENCES customers (id)
);

CREATE TABLE cart_items (
  cart_id BIGINT NOT NULL,
  position SMALLINT NOT NULL,
  sku CHAR(12) NOT NULL,
  quantity INT NOT NULL CHECK (quantity > 0),
  PRIMARY KEY (cart_id, position),
  FOREIGN KEY (cart_id) REFERENCES carts (id) ON DELETE CASCADE
);

-- The database of shop.yaml, with some rows: sqlite3 shop.sqlite < schema.sql

CREATE TABLE orders (
  id INTEGER PRIMARY KEY,
  org TEXT NOT NULL,
  customer TEXT NOT NULL,
  state TEXT NOT NULL DEFAULT 'open' CHECK (state IN ('open', 'shipped')),
  total_cents INTEGER NOT NULL,
  refunded_cents INTEGER NOT NULL DEFAULT 0,
  note TEXT,
  placed TEXT NOT NULL,
  CONSTRAINT refunds_within_total CHECK (refunded_cents <= total_cents)
) STRICT;
CREATE INDEX orders_newest_first ON orders (org, placed DESC, id);

CREATE TABLE refunds (
  id INTEGER PRIMARY KEY,
  org TEXT NOT NULL,
  order_id INTEGER NOT NULL REFERENCES orders,
  cents INTEGER NOT NULL,
  reason TEXT NOT NULL,
  refunded_by TEXT NOT NULL
) STRICT;

INSERT INTO orders (org, customer, state, total_cents, placed) VALUES
  ('acme', 'Ada', 'shipped', 4200, '2025-03-01T09:00:00Z'),
  ('acme', 'Grace', 'open', 1250, '2025-03-02T14:30:00Z'),
  ('acme', 'Ada', 'open', 990, '2025-03-04T08:15:00Z'),
  ('beta', 'Linus', 'open', 7000, '2025-03-03T11:45:00Z');

-- A quarter of made-up orders: six a day in each of two regions, with some refunded.
CREATE TABLE orders (
  id        integer PRIMARY KEY,
  placed_at timestamptz NOT NULL,
  region    text NOT NULL,
  status    text NOT NULL,
  amount    numeric(8, 2) NOT NULL
);

INSERT INTO orders
SELECT n,
       timestamptz '2026-01-01 00:00Z' + n * interval '2 hours',
       CASE WHEN n % 2 = 0 THEN 'eu' ELSE 'us' END,
       CASE WHEN n % 7 = 0 THEN 'refunded' ELSE 'paid' END,
       10 + n % 90 + 0.5
FROM generate_series(0, 90 * 12 - 1) AS n;

-- It has no password. It logs in with a certificate, and can only read.
CREATE USER analyst;
GRANT SELECT ON orders TO analyst;

SELECT placed_at::date AS day, region, sum(amount) AS revenue
FROM orders
WHERE status = 'paid'
  AND placed_at >= '2026-02-01' AND placed_at < '2026-02-04'
GROUP BY day, region
ORDER BY day, region

SELECT placed_at::date AS day, region, sum(amount) AS revenue
FROM orders
WHERE region = 'eu' AND status = 'paid'
  AND placed_at >= '2026-01-01' AND placed_at < '2026-01-04'
GROUP BY day, region
ORDER BY day, region

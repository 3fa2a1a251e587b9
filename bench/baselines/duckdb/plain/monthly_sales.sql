SELECT region, date[:7] AS month, sum(quantity), sum(quantity * price)
FROM read_csv($source, types = {'date': 'VARCHAR'})
WHERE status <> 'cancelled'
GROUP BY region, month

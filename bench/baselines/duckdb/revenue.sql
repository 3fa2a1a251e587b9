SELECT country, date_trunc('month', day)::DATE, sum(amount)
FROM read_parquet($source || '/orders.parquet') JOIN read_parquet($source || '/customers.parquet') ON customer = id
WHERE day >= joined
GROUP BY ALL

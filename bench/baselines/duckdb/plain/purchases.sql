SELECT "user".country, coalesce(device, 'unknown') AS kind,
       sum(list_sum([item.cents * item.count FOR item IN items]))
FROM read_ndjson($source, columns = {'type': 'VARCHAR', 'user': 'STRUCT(country VARCHAR)', 'device': 'VARCHAR',
                                     'items': 'STRUCT(cents BIGINT, count BIGINT)[]'})
WHERE type = 'purchase'
GROUP BY ALL

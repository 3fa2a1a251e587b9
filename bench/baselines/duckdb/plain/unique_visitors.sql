SELECT split_part(url, '?', 1) AS page, count(DISTINCT "user".id)
FROM read_ndjson($source, columns = {'type': 'VARCHAR', 'url': 'VARCHAR', 'user': 'STRUCT(id BIGINT, bot BOOLEAN)'})
WHERE type = 'view' AND NOT "user".bot
GROUP BY page

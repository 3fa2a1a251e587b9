SELECT entry.hour::INTEGER, entry.status, count(*), coalesce(sum(try_cast(entry.size AS BIGINT)), 0)
FROM (
    SELECT regexp_extract(line, '^\S+ \S+ \S+ \[[^:]+:(\d{2}):\d{2}:\d{2} [^\]]+\] "\w+ \S+ [^"]*" (\d{3}) (\d+|-)',
                          ['hour', 'status', 'size']) AS entry
    FROM lines($source)
)
WHERE entry.status <> ''
GROUP BY ALL

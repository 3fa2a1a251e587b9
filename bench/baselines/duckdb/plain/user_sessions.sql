SELECT "user", 1 + count(*) FILTER (pause > 30 * 60), coalesce(max(pause), 0)
FROM (
    SELECT "user", time - lag(time) OVER (PARTITION BY "user" ORDER BY time) AS pause
    FROM read_csv($source, delim = '\t', header = false, auto_detect = false,
                  columns = {'user': 'VARCHAR', 'time': 'BIGINT', 'page': 'VARCHAR', 'action': 'VARCHAR'})
)
GROUP BY "user"

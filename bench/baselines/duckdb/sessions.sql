WITH hits AS (
    SELECT hit.client, epoch(strptime(hit.time, '%d/%b/%Y:%H:%M:%S %z'))::BIGINT AS time, hit.page
    FROM (
        SELECT regexp_extract(line, '^(\S+) \S+ \S+ \[([^\]]+)\] "[A-Z]+ ([^ "]+)', ['client', 'time', 'page']) AS hit
        FROM lines($source)
    )
    WHERE hit.client <> ''
), marked AS (
    SELECT *, coalesce(time - lag(time) OVER (PARTITION BY client ORDER BY time) > 30 * 60, true) AS is_first FROM hits
), numbered AS (
    SELECT *, sum(is_first::INTEGER) OVER (PARTITION BY client ORDER BY time) AS session FROM marked
)
SELECT client, min(time), max(time) - min(time), count(*), min((time, page))[2]
FROM numbered
GROUP BY client, session

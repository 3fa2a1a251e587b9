COPY (
    WITH hits AS (
        SELECT unnest(regexp_extract(
            line, '^(\S+) \S+ \S+ \[(\d\d/\w{3}/\d{4}):[^]]+\] "[A-Z]+ ([^ "?]+)[^"]*" (\d{3}) (\d+|-)',
            ['client', 'date', 'page', 'status', 'sent']
        ))
        FROM lines($source)
    )
    SELECT strptime(date, '%d/%b/%Y')::DATE AS day, page, count(*) AS hits, count_if(status >= '400')::BIGINT AS errors,
           sum(size)::BIGINT AS bytes, count(DISTINCT client) AS visitors, median(size) AS median_bytes
    FROM (SELECT *, coalesce(try_cast(sent AS BIGINT), 0) AS size FROM hits WHERE client <> '')
    GROUP BY date, page
) TO $output (FORMAT parquet, PARTITION_BY day, FILENAME_PATTERN 'part-{i}')

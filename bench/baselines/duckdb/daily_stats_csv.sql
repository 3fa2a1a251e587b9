COPY (
    SELECT strptime(date, '%d/%b/%Y')::DATE AS day, page, count(*) AS hits, count_if(status >= 400)::BIGINT AS errors,
           sum(size)::BIGINT AS bytes, count(DISTINCT client) AS visitors, median(size) AS median_bytes
    FROM (
        SELECT client, time[2:12] AS date, split_part(split_part(request, ' ', 2), '?', 1) AS page, status,
               coalesce(sent, 0) AS size
        FROM read_csv($source, delim = ' ', quote = '"', nullstr = '-', header = false, auto_detect = false, columns = {
            'client': 'VARCHAR', 'identity': 'VARCHAR', 'user': 'VARCHAR', 'time': 'VARCHAR', 'zone': 'VARCHAR',
            'request': 'VARCHAR', 'status': 'INTEGER', 'sent': 'BIGINT'
        })
    )
    GROUP BY date, page
) TO $output (FORMAT parquet, PARTITION_BY day, FILENAME_PATTERN 'part-{i}')

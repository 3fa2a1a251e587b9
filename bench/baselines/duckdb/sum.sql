SELECT 'sum', sum(start + step)
FROM (
    SELECT unnest(generate_series(first, last, 2048)) AS start, last
    FROM read_csv($source, columns = {'first': 'BIGINT', 'last': 'BIGINT'}, delim = ' ', header = false, auto_detect = false)
), range(2048) AS steps(step)
WHERE start + step <= last

-- DuckDB counts fastest between constants, and each subquery can have its own thread.
SET VARIABLE sums = (
    SELECT string_agg(format('SELECT sum(range) AS total FROM range({}, {})', first, last + 1), ' UNION ALL ')
    FROM read_csv($source, columns = {'first': 'BIGINT', 'last': 'BIGINT'}, delim = ' ', header = false, auto_detect = false)
);
SELECT 'sum', sum(total) FROM query(getvariable('sums'))

SELECT 'sum', sum(number)
FROM read_csv($source, columns = {'first': 'BIGINT', 'last': 'BIGINT'}, delim = ' ', header = false, auto_detect = false),
     generate_series(first, last) AS numbers(number)

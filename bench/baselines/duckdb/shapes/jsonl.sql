SELECT page, sum(bytes) FROM read_json($source, format = 'newline_delimited', columns = {'page': 'VARCHAR', 'bytes': 'BIGINT'})
GROUP BY page

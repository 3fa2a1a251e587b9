SELECT page, sum(bytes) FROM read_csv($source) GROUP BY page

SELECT lower(tag), count(*), sum(likes)
FROM (
    SELECT unnest(regexp_extract_all(text, '#([\pL\pN_]+)', 1)) AS tag, likes
    FROM read_ndjson($source, columns = {'lang': 'VARCHAR', 'text': 'VARCHAR', 'likes': 'BIGINT'},
                     ignore_errors = true)
    WHERE lang = 'en'
)
GROUP BY ALL

SELECT first || ' ' || second, count(*)
FROM (
    SELECT unnest(words[:-2]) AS first, unnest(words[2:]) AS second
    FROM (
        -- With its spaces doubled, a line gives each word a space of its own on both sides.
        SELECT regexp_extract_all(' ' || replace(lower(trim(line)), ' ', '  ') || ' ',
                                  ' [.,;:()\[\]]*(\pL+)[.,;:()\[\]]* ', 1) AS words
        FROM lines($source)
    )
)
GROUP BY first, second
HAVING count(*) >= 50

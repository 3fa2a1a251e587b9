SELECT coalesce(odd, even::VARCHAR), total
FROM (
    SELECT if(length(word) % 2 = 1, word, NULL) AS odd, if(length(word) % 2 = 0, length(word), NULL) AS even, count(*) AS total
    FROM (SELECT unnest(string_split(line, ' ')) AS word FROM lines($source))
    WHERE word <> ''
    GROUP BY ALL
)

SELECT word, sum(times)
FROM (
    -- Counting first lets the pattern run only once for each distinct token.
    SELECT unnest(regexp_extract_all(lower(token), '[a-z'']{3,}')) AS word, count(*) AS times
    FROM (SELECT unnest(string_split(ltrim(line), ' ')) AS token FROM lines($source))
    WHERE strlen(token) > 2
    GROUP BY token
)
WHERE word NOT IN ('the', 'and', 'for', 'with', 'that', 'from', 'which', 'are', 'was', 'not', 'his', 'see')
GROUP BY word
HAVING sum(times) >= 10

SELECT word, count(*)
FROM (SELECT unnest(regexp_extract_all(lower(line), '[a-z'']+')) AS word FROM lines($source))
WHERE length(word) > 2
  AND word NOT IN ('the', 'and', 'for', 'with', 'that', 'from', 'which', 'are', 'was', 'not', 'his', 'see')
GROUP BY word
HAVING count(*) >= 10

SELECT first, second, count(*)
FROM (SELECT unnest(found[:-2]) AS first, unnest(found[2:]) AS second FROM (SELECT words(line) AS found FROM lines($source)))
GROUP BY ALL

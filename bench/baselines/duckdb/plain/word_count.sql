SELECT word, count(*)
FROM (SELECT unnest(string_split(line, ' ')) AS word FROM lines($source))
WHERE word <> ''
GROUP BY word

SELECT word, count(*)
FROM (SELECT unnest(string_split(line, ' ')) AS word FROM lines($files))
WHERE word <> ''
GROUP BY word

SELECT word, count(*)
FROM (SELECT unnest(string_split(ltrim(line), ' ')) AS word FROM lines($files))
WHERE word <> ''
GROUP BY word

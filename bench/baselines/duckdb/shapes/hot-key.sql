SELECT 'letters', sum(length(word)) FROM (SELECT unnest(string_split(line, ' ')) AS word FROM lines($source))

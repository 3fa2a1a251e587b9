CREATE MACRO occurrences(text, letter) AS strlen(text) - hamming(text, repeat(letter, strlen(text)));
SELECT left(read, 3), floor((occurrences(read, 'G') + occurrences(read, 'C')) / strlen(read) * 20)::INTEGER * 5, count(*)
FROM (SELECT upper(trim(line)) AS read FROM lines($source) WHERE NOT starts_with(line, '>') AND NOT contains(line, 'N'))
GROUP BY ALL

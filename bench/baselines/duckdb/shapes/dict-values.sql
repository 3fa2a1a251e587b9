SELECT found[1], json_object('lines', count(*), 'words', sum(len(found))::BIGINT, 'longest', max(length(line)))
FROM (SELECT line, words(line) AS found FROM lines($source))
WHERE len(found) > 0
GROUP BY found[1]

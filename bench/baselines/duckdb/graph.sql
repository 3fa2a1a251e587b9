CREATE TABLE nodes AS
FROM read_csv($source, columns = {'node': 'INTEGER', 'text': 'VARCHAR'}, delim = '\t', header = false, auto_detect = false)
SELECT node, split_part(text, '|', 1) AS edges, ends_with(text, 'GRAY') AS is_start;
WITH RECURSIVE reached(node, distance) USING KEY (node) AS (
    SELECT node, 0 FROM nodes WHERE is_start
    UNION ALL
    SELECT target, distance + 1
    FROM (SELECT DISTINCT unnest(string_split(edges, ','))::INTEGER AS target, distance FROM reached JOIN nodes USING (node))
    WHERE target NOT IN (SELECT node FROM recurring.reached)
)
SELECT node, edges || coalesce('|' || distance || '|BLACK', '|Integer.MAX_VALUE|WHITE')
FROM nodes LEFT JOIN reached USING (node)

CREATE TABLE lists AS SELECT string_split(line, ' ') AS pages FROM lines($source);
CREATE TABLE links AS SELECT pages[1] AS page, unnest(pages[2:]) AS target, len(pages) - 1 AS degree FROM lists;
CREATE TABLE pages AS
SELECT page, page NOT IN (SELECT page FROM links) AS is_stranded FROM (SELECT DISTINCT unnest(pages) AS page FROM lists);
WITH RECURSIVE ranks AS (
    SELECT 0 AS round, page, is_stranded, 1::DOUBLE AS rank FROM pages
    UNION ALL
    SELECT round + 1, page, is_stranded, 0.15 + 0.85 * (coalesce(received, 0) + for_everyone)
    FROM ranks
    LEFT JOIN (SELECT target AS page, sum(rank / degree) AS received FROM ranks JOIN links USING (page) GROUP BY target) USING (page)
    CROSS JOIN (SELECT avg(rank * is_stranded::INTEGER) AS for_everyone FROM ranks)
    WHERE round < 10
)
SELECT page, round(rank, 6) FROM ranks WHERE round = 10

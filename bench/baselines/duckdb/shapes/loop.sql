WITH RECURSIVE cells AS (
    SELECT 0 AS round, line::BIGINT AS cell, line::BIGINT AS amount FROM lines($source)
    UNION ALL
    SELECT round + 1, target, sum(share)::BIGINT
    FROM (SELECT round, unnest([cell, (7 * cell + 1) % 1000]) AS target, unnest([amount - amount // 2, amount // 2]) AS share FROM cells)
    WHERE round < 50
    GROUP BY round, target
)
SELECT cell, amount FROM cells WHERE round = 50

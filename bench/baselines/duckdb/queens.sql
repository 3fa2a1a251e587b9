WITH RECURSIVE boards AS (
    SELECT 0 AS taken, 0 AS rising, 0 AS falling
    UNION ALL
    SELECT taken | queen, ((rising | queen) << 1) & ((1 << $size) - 1)::INTEGER, (falling | queen) >> 1
    FROM boards, (SELECT (1 << range)::INTEGER AS queen FROM range($size))
    WHERE (taken | rising | falling) & queen = 0
)
SELECT 'solutions', count(*) FROM boards WHERE taken = (1 << $size) - 1

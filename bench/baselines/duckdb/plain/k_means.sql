CREATE MACRO squared(x, y, z, a, b, c) AS (x - a) * (x - a) + (y - b) * (y - b) + (z - c) * (z - c);
SELECT list_position(distances, list_min(distances)) - 1,
       round(avg(x), 3), round(avg(y), 3), round(avg(z), 3), count(*)
FROM (
    SELECT *, [squared(x, y, z, 0, 100, 0), squared(x, y, z, 10, 87.5, 7), squared(x, y, z, 20, 75, 14),
               squared(x, y, z, 30, 62.5, 0), squared(x, y, z, 40, 50, 7), squared(x, y, z, 50, 37.5, 14),
               squared(x, y, z, 60, 25, 0), squared(x, y, z, 70, 12.5, 7)] AS distances
    FROM read_csv($source, delim = ' ', header = false, auto_detect = false,
                  columns = {'x': 'DOUBLE', 'y': 'DOUBLE', 'z': 'DOUBLE'})
)
GROUP BY ALL

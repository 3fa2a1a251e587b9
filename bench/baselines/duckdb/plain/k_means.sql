CREATE MACRO squared(x, y, z, a, b, c) AS (x - a) * (x - a) + (y - b) * (y - b) + (z - c) * (z - c);
SELECT CASE least(d0, d1, d2, d3, d4, d5, d6, d7)
           WHEN d0 THEN 0 WHEN d1 THEN 1 WHEN d2 THEN 2 WHEN d3 THEN 3 WHEN d4 THEN 4 WHEN d5 THEN 5 WHEN d6 THEN 6 ELSE 7
       END,
       round(avg(x), 3), round(avg(y), 3), round(avg(z), 3), count(*)
FROM (
    SELECT *, squared(x, y, z, 0, 100, 0) AS d0, squared(x, y, z, 10, 87.5, 7) AS d1, squared(x, y, z, 20, 75, 14) AS d2,
              squared(x, y, z, 30, 62.5, 0) AS d3, squared(x, y, z, 40, 50, 7) AS d4, squared(x, y, z, 50, 37.5, 14) AS d5,
              squared(x, y, z, 60, 25, 0) AS d6, squared(x, y, z, 70, 12.5, 7) AS d7
    FROM read_csv($source, delim = ' ', header = false, auto_detect = false,
                  columns = {'x': 'DOUBLE', 'y': 'DOUBLE', 'z': 'DOUBLE'})
)
GROUP BY ALL

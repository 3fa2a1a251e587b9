SELECT CASE payment WHEN '1' THEN 'card' WHEN '2' THEN 'cash' WHEN '3' THEN 'free' WHEN '4' THEN 'dispute'
                    ELSE 'other' END,
       split_part(start, ' ', 2)[:2], count(*), printf('%.2f', sum(fare) / sum(km))
FROM (
    SELECT *, 2 * 6371 * asin(sqrt(sin(radians(lat2 - lat1) / 2) ^ 2
                                   + cos(radians(lat1)) * cos(radians(lat2)) * sin(radians(lon2 - lon1) / 2) ^ 2)) AS km
    FROM read_csv($source, header = false, auto_detect = false,
                  columns = {'taxi': 'VARCHAR', 'start': 'VARCHAR', 'lat1': 'DOUBLE', 'lon1': 'DOUBLE',
                             'lat2': 'DOUBLE', 'lon2': 'DOUBLE', 'payment': 'VARCHAR', 'fare': 'DOUBLE'})
)
WHERE km > 0.1 AND km < 100
GROUP BY ALL

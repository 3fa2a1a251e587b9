SELECT pair[1], pair[2], count(*)
FROM (
    SELECT unnest(flatten([[[a, b] FOR b IN friends IF b > a AND b - a < 5] FOR a IN friends])) AS pair
    FROM (SELECT list_distinct(string_split(split_part(line, ':', 2), ',')::BIGINT[]) AS friends FROM lines($source))
)
GROUP BY ALL
HAVING count(*) >= 3

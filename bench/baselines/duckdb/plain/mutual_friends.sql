SELECT friend, friend + gap, count(*)
FROM (
    SELECT friends, unnest(friends) AS friend, generate_subscripts(friends, 1) AS place
    FROM (SELECT string_split(split_part(line, ':', 2), ',')::BIGINT[] AS friends FROM lines($source))
), range(1, 5) AS gaps(gap)
-- The second test drops a friend who is listed again, and is faster than list_distinct.
WHERE list_contains(friends, friend + gap) AND list_position(friends, friend) = place
GROUP BY ALL
HAVING count(*) >= 3

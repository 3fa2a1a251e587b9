SELECT split_part(split_part(line, '[', 2), ':', 2)::INTEGER, reply[2], count(*),
       coalesce(sum(try_cast(reply[3] AS BIGINT)), 0)
FROM (
    -- Testing the pattern and splitting the line is faster than extracting the pattern's groups.
    SELECT line, string_split(split_part(line, '"', 3), ' ') AS reply
    FROM lines($source)
    WHERE regexp_matches(line, '^\S+ \S+ \S+ \[[^:]+:\d{2}:\d{2}:\d{2} [^\]]+\] "\w+ \S+ [^"]*" \d{3} [\d-]')
)
GROUP BY ALL

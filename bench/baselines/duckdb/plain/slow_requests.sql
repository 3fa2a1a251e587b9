SELECT service, quantile_disc(took, 0.5), max(took)
FROM (
    SELECT split_part(split_part(line, ' service=', 2), ' ', 1) AS service,
           split_part(split_part(line, ' took=', 2), 'ms', 1)::BIGINT AS took
    FROM lines($source)
    WHERE NOT contains(line, ' level=debug ') AND contains(line, ' took=')
)
GROUP BY service

SELECT service, quantile_disc(took, 0.5), max(took)
FROM (
    SELECT regexp_extract(line, ' service=(\S+)', 1) AS service,
           regexp_extract(line, ' took=(\d+)', 1)::BIGINT AS took
    FROM lines($source)
    WHERE NOT contains(line, ' level=debug ') AND contains(line, ' took=')
)
GROUP BY service

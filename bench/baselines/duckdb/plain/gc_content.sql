SELECT read[:3], floor((length(read) - length(replace(replace(read, 'G', ''), 'C', ''))) / length(read) * 20)::INTEGER * 5,
       count(*)
FROM (SELECT upper(trim(line)) AS read FROM lines($source) WHERE NOT starts_with(line, '>') AND NOT contains(line, 'N'))
GROUP BY ALL

SELECT substr(line, 16, 4) AS year, max(temperature::INTEGER)
FROM (SELECT line, substr(line, 88, 5) AS temperature FROM lines($source))
WHERE temperature <> '+9999' AND contains('01459', substr(line, 93, 1))
GROUP BY year

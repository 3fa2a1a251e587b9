SELECT line[16:19] AS year, max(line[88:92]::INTEGER)
FROM lines($source)
WHERE line[88:92] <> '+9999' AND line[93] IN ('0', '1', '4', '5', '9')
GROUP BY year

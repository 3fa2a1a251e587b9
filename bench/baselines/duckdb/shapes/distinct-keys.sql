SELECT quarter, count(*)
FROM (SELECT unnest([line[12:33], line[34:55], line[56:77], line[78:99]]) AS quarter FROM lines($source))
GROUP BY quarter

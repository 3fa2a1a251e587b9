UNPIVOT (SELECT sum(c7) AS c7, sum(c90) AS c90 FROM read_parquet($source)) ON c7, c90

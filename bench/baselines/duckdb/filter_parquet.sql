COPY (FROM read_parquet($source) WHERE score > 0.5) TO $part (FORMAT parquet)

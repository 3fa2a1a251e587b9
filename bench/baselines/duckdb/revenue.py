"""The revenue of each country and month, in DuckDB."""

import os
import sys

import duckdb

customers, orders, output, cores = sys.argv[1:]
os.mkdir(output)
database = duckdb.connect(config={"threads": cores})
database.read_parquet(customers).create_view("customers")
database.read_parquet(orders).create_view("orders")
database.sql("""
    SELECT country, date_trunc('month', day)::DATE, sum(amount)
    FROM orders JOIN customers ON customer = id
    WHERE day >= joined
    GROUP BY ALL
""").write_csv(f"{output}/part-00000", sep="\t", header=False)

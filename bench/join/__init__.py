"""Joining tables with dates and decimals, beside DuckDB and the RDDs of PySpark."""

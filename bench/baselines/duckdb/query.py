"""Runs a file of SQL on the input `$source`, and writes the rows of its last statement."""

import os
import sys
from pathlib import Path

import duckdb

source, output, file = sys.argv[1:]
*definitions, query = Path(file).read_text().split(";\n")
os.mkdir(output)
duckdb.execute("SET preserve_insertion_order = false")
duckdb.execute(
    r"""
    CREATE MACRO lines(path) AS TABLE
    FROM read_csv(path, columns = {'line': 'VARCHAR'}, delim = e'\x01', quote = '', escape = '',
                  header = false, auto_detect = false)
    """
)
for definition in definitions:
    duckdb.execute(definition)
duckdb.execute(
    f"COPY ({query}) TO $part (DELIMITER '\t', QUOTE '', ESCAPE '', HEADER false)",
    {"source": source, "part": f"{output}/part-00000"},
)

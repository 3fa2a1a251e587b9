"""Runs a file of SQL, and writes the rows of its last statement.

`$source` is the input, `$files` its files, and `$size` the workload's size. The rows are written as text,
unless that statement is a COPY to the folder `$output` or to the file `$part` in it.
"""

import os
import sys
from pathlib import Path

import duckdb

source, output, file, size = sys.argv[1:]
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
duckdb.execute("CREATE MACRO words(line) AS list_filter(string_split(line, ' '), lambda word: word <> '')")
if not query.startswith("COPY"):
    query = f"COPY ({query}) TO $part (DELIMITER '\t', QUOTE '', ESCAPE '', HEADER false)"
files = f"{source}/*" if os.path.isdir(source) else source
values = {"source": source, "files": files, "size": int(size), "output": output}
values["part"] = f"{output}/part-00000{'.parquet' if 'FORMAT parquet' in query else ''}"
for statement in [*definitions, query]:
    duckdb.execute(statement, {name: value for name, value in values.items() if f"${name}" in statement})

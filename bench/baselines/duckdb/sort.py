"""Sorts lines by the text before the tab, in DuckDB's SQL."""

import os
import sys

import duckdb

source, output = sys.argv[1:]
os.mkdir(output)
duckdb.execute(
    """
    COPY (
        FROM read_csv($source, columns = {'key': 'VARCHAR', 'value': 'VARCHAR'}, delim = '\t', quote = '',
                      escape = '', header = false, auto_detect = false)
        ORDER BY key
    ) TO $part (DELIMITER '\t', QUOTE '', ESCAPE '', HEADER false)
    """,
    {"source": source, "part": f"{output}/part-00000"},
)

"""Word count in DuckDB's SQL, which runs no function of the user's."""

import os
import sys

import duckdb

source, output = sys.argv[1:]
os.mkdir(output)
duckdb.execute(
    """
    COPY (
        SELECT word, count(*) FROM (
            SELECT unnest(string_split(line, ' ')) AS word
            FROM read_csv($source, columns = {'line': 'VARCHAR'}, delim = '\t', quote = '', escape = '',
                          header = false, auto_detect = false)
        ) WHERE word <> '' GROUP BY word
    ) TO $part (DELIMITER '\t', QUOTE '', ESCAPE '', HEADER false)
    """,
    {"source": source, "part": f"{output}/part-00000"},
)

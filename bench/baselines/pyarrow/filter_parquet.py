"""Keep about half of a table's rows, a row group at a time and on one thread, which takes the least CPU."""

import sys
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq

from mloop.base import without_pandas

# Like MLoop's workers, it is spared the import of pandas that pyarrow would make.
without_pandas.hide()

source, output = map(Path, sys.argv[1:])
output.mkdir()
parquet = pq.ParquetFile(source)
# MLoop finds out by itself which columns gain by a dictionary.
repeating = ["kind", "day", "price", "text"]
with pq.ParquetWriter(output / "part-0.parquet", parquet.schema_arrow, use_dictionary=repeating) as writer:
    for group in range(parquet.num_row_groups):
        table = parquet.read_row_group(group, use_threads=False)
        writer.write_table(table.filter(pc.greater(table["score"], 0.5)))

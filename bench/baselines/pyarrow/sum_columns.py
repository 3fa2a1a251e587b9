"""Sums two columns of a Parquet table."""

import sys
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq

source, output = map(Path, sys.argv[1:])
totals = {"c7": 0, "c90": 0}
# Quicker in CPU time than `read_table`, and than threads.
for batch in pq.ParquetFile(source).iter_batches(columns=list(totals), use_threads=False):
    for name in totals:
        totals[name] += pc.sum(batch[name]).as_py()
output.mkdir()
(output / "part-00000").write_text("".join(f"{name}\t{total}\n" for name, total in totals.items()))

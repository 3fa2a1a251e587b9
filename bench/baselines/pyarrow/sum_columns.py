"""Sums two columns of a Parquet table: sum_columns.py INPUT."""

import sys

import pyarrow.compute as pc
import pyarrow.parquet as pq

totals = {"c7": 0, "c90": 0}
# Quicker in CPU time than `read_table`, and than threads.
for batch in pq.ParquetFile(sys.argv[1]).iter_batches(columns=list(totals), use_threads=False):
    for name in totals:
        totals[name] += pc.sum(batch[name]).as_py()
for name, total in totals.items():
    print(name, total, sep="\t")

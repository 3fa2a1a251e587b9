"""Sums two columns of a wide Parquet table."""

import mloop


def mapper(number, row):
    yield "c7", row["c7"]
    yield "c90", row["c90"]


job = mloop.Job(mapper, mloop.Sum, reader="parquet")

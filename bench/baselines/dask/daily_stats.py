"""examples/daily_stats.py on a Dask DataFrame, read with the same pattern or with the CSV parser."""

import re
import sys

import dask
import dask.bag
import dask.dataframe as dd
import pandas as pd

HIT = re.compile(r'(\S+) \S+ \S+ \[(\d\d/\w{3}/\d{4}):[^]]+\] "[A-Z]+ ([^ "?]+)[^"]*" (\d{3}) (\d+|-)')
NAMES = ["client", "day", "page", "status", "size"]
RESULT = {"day": "str", "page": "str", "hits": int, "errors": int, "bytes": int, "visitors": int}
RESULT |= {"median_bytes": float}


def parse(lines):
    hits = (hit.groups() for hit in map(HIT.match, lines) if hit)
    return [(c, d, p, int(status), 0 if size == "-" else int(size)) for c, d, p, status, size in hits]


def by_pattern(source):
    hits = dask.bag.read_text(source, blocksize="32MiB").map_partitions(parse)
    return hits.to_dataframe(meta=dict(zip(NAMES, ["str", "str", "str", int, int], strict=True)))


def by_csv(source):
    options = {"sep": " ", "header": None, "usecols": [0, 3, 5, 6, 7], "na_values": "-", "dtype": {7: float}}
    hits = dd.read_csv(source, blocksize="32MiB", **options)
    hits.columns = NAMES
    page = hits.page.str.replace(r"^[A-Z]+ ([^ ?]+).*", r"\1", regex=True)
    return hits.assign(day=hits.day.str[1:12], page=page, size=hits["size"].fillna(0).astype(int))


def statistics(hits):
    groups = hits.assign(error=hits.status >= 400).groupby(["day", "page"], as_index=False)
    found = groups.agg(
        hits=("size", "size"),
        errors=("error", "sum"),
        bytes=("size", "sum"),
        visitors=("client", "nunique"),
        median_bytes=("size", "median"),
    )
    return found.assign(day=pd.to_datetime(found.day, format="%d/%b/%Y").dt.strftime("%Y-%m-%d"))


if __name__ == "__main__":
    source, output, how = sys.argv[1:]
    # One thread takes the least CPU time: nothing is pickled, and nobody waits for the interpreter's lock.
    with dask.config.set(scheduler="synchronous"):
        hits = {"pattern": by_pattern, "csv": by_csv}[how](source)
        # Exact medians and distinct counts need each group in one place, and one shuffle serves both.
        found = hits.shuffle("day").map_partitions(statistics, meta=RESULT)
        found.to_parquet(output, partition_on=["day"], write_index=False)

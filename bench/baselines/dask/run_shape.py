"""One job of jobs/shapes.py on a Dask bag."""

import csv
import sys
from functools import partial

import dask.bag
import orjson
import shapes
from exchange import SETTINGS, read_lines, reduce_by_key


def merge_outputs(mapper, merge, records):
    merged = {}
    for record in records:
        for key, value in mapper(*record):
            merged[key] = merge(merged[key], value) if key in merged else value
    return merged


def read(format, lines):
    if format == "csv":
        fields = ["time", "user", "page", "bytes", "agent"]
        return enumerate(csv.DictReader((line for line in lines if not line.startswith("time,")), fields))
    return enumerate(map(orjson.loads, lines) if format == "jsonl" else (line.rstrip("\n") for line in lines))


def show(pair):
    key, value = pair
    key = "\t".join(key) if isinstance(key, tuple) else key
    return f"{key}\t{orjson.dumps(value).decode() if isinstance(value, dict) else value}"


if __name__ == "__main__":
    source, output, name = sys.argv[1:]
    format, mapper, merge = shapes.SHAPES[name]
    lines = read_lines(source)
    pairs = reduce_by_key(lines, lambda lines: merge_outputs(mapper, merge, read(format, lines)), merge)
    if name == "loop":
        # So little data is quickest in one partition, where Dask fuses the rounds into one task.
        pairs = pairs.repartition(1)
        spread = partial(merge_outputs, shapes.spread, merge)
        for _ in range(shapes.ROUNDS):
            pairs = pairs.map_partitions(lambda cells: list(spread(cells).items()))
    with dask.config.set(SETTINGS):
        pairs.map(show).to_textfiles(f"{output}/part-*", last_endline=True)

"""One job of jobs/shapes.py on a Dask bag."""

import os
import sys

import dask.bag
import shapes


def merge_pairs(pairs, merge):
    merged = {}
    for key, value in pairs:
        merged[key] = merge(merged[key], value) if key in merged else value
    return list(merged.items())


def reduce_by_key(pairs, merge):
    """As `foldby`, but on pairs, which saves it two calls for each."""
    return pairs.map_partitions(merge_pairs, merge).repartition(1).map_partitions(merge_pairs, merge)


if __name__ == "__main__":
    source, output, name = sys.argv[1:]
    merge = shapes.SHAPES[name][2]
    share = -(-os.path.getsize(source) // len(os.sched_getaffinity(0)))
    lines = dask.bag.read_text(source, blocksize=min(share, 50_000_000)).str.rstrip("\n")
    pairs = reduce_by_key(lines.map_partitions(lambda lines: shapes.map_lines(name, lines)), merge)
    for _ in range(shapes.ROUNDS if name == "loop" else 0):
        pairs = reduce_by_key(pairs.starmap(shapes.spread).flatten(), merge)
    with dask.config.set(chunksize=1):
        pairs.map(shapes.show).to_textfiles(f"{output}/part-*", last_endline=True)

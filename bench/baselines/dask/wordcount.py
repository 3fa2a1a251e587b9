"""Word count on a Dask bag."""

import os
import sys
from operator import add

import dask.bag
from cytoolz import frequencies, mapcat
from exchange import CORES, SETTINGS, read_lines, reduce_by_key


def count(lines):
    return frequencies(mapcat(str.split, lines))


if __name__ == "__main__":
    source, output = sys.argv[1:]
    if os.path.isdir(source):
        lines = dask.bag.read_text(f"{source}/*", files_per_partition=-(-len(os.listdir(source)) // CORES))
    else:
        lines = read_lines(source)
    counts = reduce_by_key(lines, count, add)
    with dask.config.set(SETTINGS):
        counts.starmap("{}\t{}".format).to_textfiles(f"{output}/part-*", last_endline=True)

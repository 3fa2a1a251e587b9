"""Word count on a Dask bag."""

import os
import sys

import dask.bag

if __name__ == "__main__":
    source, output = sys.argv[1:]
    cores = len(os.sched_getaffinity(0))
    if os.path.isdir(source):
        per_core = -(-len(os.listdir(source)) // cores)
        lines = dask.bag.read_text(f"{source}/*", files_per_partition=per_core)
    else:
        lines = dask.bag.read_text(source, blocksize=min(-(-os.path.getsize(source) // cores), 50_000_000))
    counts = lines.map(str.split).flatten().frequencies()
    # Without chunksize=1, Dask hands six tasks at a time to one process and leaves the others idle.
    with dask.config.set(chunksize=1):
        counts.starmap("{}\t{}".format).to_textfiles(f"{output}/part-*", last_endline=True)

"""Merges the dicts of a bag's partitions on all cores, where `foldby` and `frequencies` would use one."""

import io
import os

import dask
import dask.bag
from dask.bytes import read_bytes

CORES = len(os.sched_getaffinity(0))

# Forked workers need not import Dask again. Without chunksize=1, Dask hands six tasks at a time to one
# process and leaves the others idle.
SETTINGS = {"multiprocessing.context": "fork", "chunksize": 1}


def lines_of(block):
    return io.TextIOWrapper(io.BytesIO(block), "utf-8")


def read_lines(path):
    """One partition for each core, decoded as it is used. `read_text` would first list all its lines."""
    # Dask rounds the number of blocks down, so their size is rounded down too.
    _, (blocks,) = read_bytes(path, b"\n", blocksize=max(1, os.path.getsize(path) // CORES), sample=False)
    return dask.bag.from_delayed([dask.delayed([block]) for block in blocks]).map(lines_of).flatten()


def deal(records, summarize):
    """Forked processes share one seed for `hash`."""
    shares = [{} for _ in range(CORES)]
    for key, value in summarize(records).items():
        shares[hash(key) % CORES][key] = value
    return shares


def gather(shares, merge):
    merged, *others = shares
    for share in others:
        merged.update(
            {key: merge(merged[key], value) if key in merged else value for key, value in share.items()}
        )
    return list(merged.items())


def reduce_by_key(bag, summarize, merge):
    """Return a bag of pairs. `summarize` makes a dict of one partition."""
    # As a step of the bag this is fused with reading, so that no line passes between processes.
    dealt = bag.map_partitions(deal, summarize).to_delayed()
    merged = [dask.delayed(gather)([shares[n] for shares in dealt], merge) for n in range(CORES)]
    return dask.bag.from_delayed(merged)

"""Merges the dicts of a bag's partitions on all cores, where `foldby` and `frequencies` would use one."""

import os

import dask
import dask.bag

CORES = len(os.sched_getaffinity(0))


def read_lines(path):
    """One partition for each core. Dask rounds their number down, so their size is rounded down too."""
    return dask.bag.read_text(path, blocksize=max(1, os.path.getsize(path) // CORES))


def deal(records, summarize):
    """Dask gives all its processes one seed for `hash`."""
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

"""The costs of tasks and blocks, fitted to measured plans, and a model of a cluster built on them."""

from typing import NamedTuple

import numpy as np

from bench import CORES
from bench.results import Measurement, Results, Run
from bench.workloads import PLAN_BYTES, PLANS, WORKLOADS

PLAN_RUNS = [Run("plan", PLAN_BYTES, f"{maps}x{reducers}") for maps, reducers in PLANS]

# The modelled cluster and job. These are assumptions.
NODES, NODE_CORES, INPUT_BYTES, SPLIT_BYTES = 100, 16, 10**13, 2**28
NETWORK_BYTES_PER_SECOND, DISK_BYTES_PER_SECOND, CONTAINER_SECONDS = 1.25e9, 1e9, 2.0


class Costs(NamedTuple):
    """Seconds of one core. A job has a block for each pair of a map and a reducer."""

    job: float
    map: float
    reducer: float
    block: float

    def seconds(self, maps: int, reducers: int) -> float:
        return (self.job + self.map * maps + self.reducer * reducers + self.block * maps * reducers) / CORES


def fit(rows: list[Measurement]) -> Costs:
    """Solve for the costs from the first four plans. Noise can make one negative, and it then counts as 0."""
    counts = [[1, maps, reducers, maps * reducers] for maps, reducers in PLANS[:4]]
    costs = np.linalg.solve(counts, [row.seconds * CORES for row in rows[:4]])
    return Costs(*(max(float(cost), 0) for cost in costs))


def excess(*rows: Measurement) -> float:
    """The largest plan's time over its prediction. A cost that outgrows maps x reducers raises it."""
    return rows[-1].seconds / fit(list(rows)).seconds(*PLANS[-1])


def cluster_model(results: Results, runs: list[Run]) -> tuple[str, list[list[str]]] | None:
    """Return the model's explanation and its table, for those of `runs` that were measured."""
    plans = results.finished(PLAN_RUNS)
    if len(plans) < len(PLAN_RUNS):
        return None
    costs = fit(list(plans.values()))
    cores, maps = NODES * NODE_CORES, INPUT_BYTES // SPLIT_BYTES
    tasks = (maps * (costs.map + CONTAINER_SECONDS) + cores * (costs.reducer + CONTAINER_SECONDS)) / cores
    blocks = maps * costs.block
    table = [["job", "computing, s", "tasks, s", "blocks, s", "network, s", "disks, s", "total, minutes"]]
    for run, row in results.finished(runs).items():
        workload = WORKLOADS[run.workload]
        growth = INPUT_BYTES / workload.scaled(run.size, results.scale)
        shuffled = growth * (row.shuffled_bytes or 0)
        seconds = [
            growth * row.seconds * CORES / cores,
            tasks,
            blocks,
            shuffled / NODES / NETWORK_BYTES_PER_SECOND,
            (INPUT_BYTES + 5 * shuffled) / NODES / DISK_BYTES_PER_SECOND,
        ]
        cells = [f"{part:.0f}" for part in seconds]
        table.append([f"{workload.title}, {run.contender}", *cells, f"{sum(seconds) / 60:.0f}"])
    explanation = (
        f"Measured on the local engine, in one core's time: {costs.map * 1e3:.2f} ms a map, "
        f"{costs.reducer * 1e3:.2f} ms a reducer and {costs.block * 1e6:.0f} microseconds a block.\n\n"
        f"The table is a model, not a measurement: {INPUT_BYTES / 1e12:g} TB on {NODES} nodes of "
        f"{NODE_CORES} such cores, as {maps:,} maps and {cores:,} reducers. It assumes "
        f"{CONTAINER_SECONDS:g} s to start a container, {NETWORK_BYTES_PER_SECOND / 1e9:g} GB/s of network "
        f"and {DISK_BYTES_PER_SECOND / 1e9:g} GB/s of disk for each node, five passes of the shuffled bytes "
        "over the disks, and no skew, failure, scheduler delay or overlap of its parts."
    )
    return explanation, table

"""Ways to lose a node in the middle of a job, for each engine."""

import psutil

from bench.measure import Fault
from mloop.tools.cluster.daemons import Cluster

_BUSY_SECONDS = 1


def _is_busy(process: psutil.Process) -> bool:
    return process.cpu_times().user >= _BUSY_SECONDS


def kill_worker(command: psutil.Process) -> bool:
    for worker in command.children(recursive=True):
        if _is_busy(worker):
            worker.kill()
            return True
    return False


def kill_rank(mpiexec: psutil.Process) -> bool:
    for rank in mpiexec.children()[-1:]:
        processes = [rank, *rank.children(recursive=True)]
        if any(map(_is_busy, processes)):
            for process in processes:
                process.kill()
            return True
    return False


def node_managers(cluster: Cluster) -> dict[int, int]:
    """Return the process id of each node's NodeManager."""
    daemons = cluster.status().items()
    return {int(name.split("-")[1]): pid for name, pid in daemons if pid and name.startswith("nodemanager")}


def kill_node(cluster: Cluster) -> Fault:
    """End the daemons and containers of a node that runs a task, but not the application master."""
    managers = node_managers(cluster)

    def strike(client: psutil.Process) -> bool:
        for node, pid in managers.items():
            containers = psutil.Process(pid).children(recursive=True)
            has_master = any("MRAppMaster" in " ".join(process.cmdline()) for process in containers)
            # A task's JVM takes a second of its own to start.
            if (
                not has_master
                and sum(process.cpu_times().user for process in containers) >= 2 * _BUSY_SECONDS
            ):
                cluster.kill_node(node)
                return True
        return False

    return strike

"""How many tasks a cluster runs at once, which decides only how finely the input is cut."""

import contextlib
import functools
import json
import urllib.request
from collections.abc import Mapping
from typing import Any

_GUESS = 16


def get_json(url: str, seconds: float) -> Any:
    """Ask a daemon's web server, not through any proxy that is set for the internet."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(
        urllib.request.Request(url, headers={"Accept": "application/json"}), timeout=seconds
    ) as page:
        return json.load(page)


def slots(site: Mapping[str, str]) -> int:
    suffixes = [
        f".{name.strip()}" for name in site.get("yarn.resourcemanager.ha.rm-ids", "").split(",") if name
    ]
    for suffix in suffixes or [""]:
        host = site.get(f"yarn.resourcemanager.hostname{suffix}")
        address = site.get(f"yarn.resourcemanager.webapp.address{suffix}") or (host and f"{host}:8088")
        if address and (found := _ask(address, site.get("mapreduce.map.cpu.vcores", "1"))):
            return found
    return _GUESS


@functools.cache
def _ask(address: str, task_vcores: str) -> int:
    # A secured ResourceManager does not answer.
    with contextlib.suppress(Exception):
        metrics = get_json(f"http://{address}/ws/v1/cluster/metrics", 2)["clusterMetrics"]
        nodes = metrics["activeNodes"]
        return int(metrics["totalVirtualCores"] // nodes // int(task_vcores) * nodes)
    return 0

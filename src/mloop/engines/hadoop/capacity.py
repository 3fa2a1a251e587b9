"""How many tasks a cluster runs at once, which decides only how finely the input is cut."""

import functools
import json
import sys
import urllib.request
from collections.abc import Mapping
from http.client import HTTPException
from typing import Any

_ASSUMED = 16


def get_json(url: str, seconds: float) -> Any:
    """Ask a daemon's web server, not through any proxy that is set for the internet."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(
        urllib.request.Request(url, headers={"Accept": "application/json"}), timeout=seconds
    ) as page:
        return json.load(page)


def slots(site: Mapping[str, str]) -> int:
    addresses = []
    for name in site.get("yarn.resourcemanager.ha.rm-ids", "").split(","):
        suffix = f".{name.strip()}" if name else ""
        host = site.get(f"yarn.resourcemanager.hostname{suffix}")
        addresses.append(
            site.get(f"yarn.resourcemanager.webapp.address{suffix}") or (host and f"{host}:8088")
        )
    return _ask(tuple(filter(None, addresses)), site.get("mapreduce.map.cpu.vcores", "1"))


@functools.cache
def _ask(addresses: tuple[str, ...], task_vcores: str) -> int:
    problem = "the configuration names no web address of a ResourceManager"
    for address in addresses:
        try:
            metrics = get_json(f"http://{address}/ws/v1/cluster/metrics", 2)["clusterMetrics"]
            if nodes := metrics["activeNodes"]:
                return int(max(1, metrics["totalVirtualCores"] // nodes // int(task_vcores)) * nodes)
            problem = f"{address} knows no active node"
        except (OSError, HTTPException, ValueError, KeyError) as error:
            problem = f"{address}: {error}"
    print(
        f"mloop: warning: cannot tell how many tasks the cluster runs at once ({problem}), so the input is "
        f"cut for {_ASSUMED}. --workers sets that number",
        file=sys.stderr,
    )
    return _ASSUMED

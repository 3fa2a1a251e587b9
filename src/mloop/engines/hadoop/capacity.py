"""How many tasks a cluster runs at once, which decides only how finely the input is cut."""

import json
import re
import sys
import urllib.request
from collections.abc import Mapping
from http.client import HTTPException
from typing import Any, NamedTuple

from mloop.base.errors import Refused
from mloop.engines.hadoop.asking import ask
from mloop.fs import hadoop_site

_ASSUMED = 16


class Node(NamedTuple):
    megabytes: int
    vcores: int


_known: dict[str, list[Node]] = {}


def get_json(url: str, seconds: float) -> Any:
    """Ask a daemon's web server, not through any proxy that is set for the internet."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(
        urllib.request.Request(url, headers={"Accept": "application/json"}), timeout=seconds
    ) as page:
        return json.load(page)


def slots(settings: Mapping[str, str]) -> int:
    """Return how many maps of a job with these settings fit on the cluster."""
    key = repr(sorted(item for item in settings.items() if item[0].startswith("yarn.resourcemanager.")))
    if key not in _known:
        _known[key] = _from_web(settings) or _from_command()
    return fitting(_known[key], settings) if _known[key] else _ASSUMED


def fitting(nodes: list[Node], settings: Mapping[str, str]) -> int:
    step = int(settings.get("yarn.scheduler.minimum-allocation-mb", 1024))
    task, master = (
        -(-int(megabytes) // step) * step
        for megabytes in (
            settings["mapreduce.map.memory.mb"],
            settings.get("yarn.app.mapreduce.am.resource.mb", 1536),
        )
    )
    vcores = int(settings.get("mapreduce.map.cpu.vcores", 1))
    # The job's master takes memory on one node, and hardly any of a core.
    nodes = [nodes[0]._replace(megabytes=max(0, nodes[0].megabytes - master)), *nodes[1:]]
    return max(1, sum(min(node.megabytes // task, max(1, node.vcores // vcores)) for node in nodes))


def _from_web(settings: Mapping[str, str]) -> list[Node]:
    """This saves starting a JVM, where the ResourceManager has a page that is open to all."""
    if settings.get("yarn.http.policy", "").upper() == "HTTPS_ONLY":
        return []
    names = hadoop_site.listed(settings.get("yarn.resourcemanager.ha.rm-ids", ""))
    for suffix in [f".{name}" for name in names] or [""]:
        host = settings.get(f"yarn.resourcemanager.hostname{suffix}")
        if address := settings.get(f"yarn.resourcemanager.webapp.address{suffix}", host and f"{host}:8088"):
            try:
                totals = get_json(f"http://{address}/ws/v1/cluster/metrics", 2)["clusterMetrics"]
            except (OSError, HTTPException, ValueError):
                continue
            if count := totals["activeNodes"]:
                return [Node(totals["totalMB"] // count, totals["totalVirtualCores"] // count)] * int(count)
    return []


def _from_command() -> list[Node]:
    """Hadoop's own client knows Kerberos, needs no certificate and finds the active ResourceManager."""
    try:
        listing = ask(hadoop_site.command("yarn"), "node", "-list", "-showDetails")
        sizes = re.findall(r"Configured Resources : <memory:(\d+), vCores:(\d+)", listing)
        if sizes:
            return [Node(int(megabytes), int(vcores)) for megabytes, vcores in sizes]
        problem = "it has no running node"
    except Refused as error:
        problem = str(error)
    print(
        f"mloop: warning: cannot tell how many tasks the cluster runs at once ({problem}), so the input is "
        f"cut for {_ASSUMED}. --workers sets that number",
        file=sys.stderr,
    )
    return []

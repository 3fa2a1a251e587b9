"""The configuration of a cluster on one machine: loopback addresses, safety and low latency."""

import contextlib
import errno
import math
import random
import socket
from collections.abc import Mapping
from pathlib import Path

from mloop.base import resources
from mloop.tools.cluster.archive import CONTAINER_OPTIONS, archive_path
from mloop.tools.cluster.processes import MARK
from mloop.tools.cluster.sockets import reserved_for_ipv6

HOST = "127.0.0.1"

# Listeners that others must find. Those of NodeManagers take any free port.
ADDRESSES = (
    "dfs.namenode.rpc-address",
    "dfs.namenode.http-address",
    "yarn.resourcemanager.address",
    "yarn.resourcemanager.admin.address",
    "yarn.resourcemanager.resource-tracker.address",
    "yarn.resourcemanager.scheduler.address",
    "yarn.resourcemanager.webapp.address",
    "mapreduce.jobhistory.address",
    "mapreduce.jobhistory.admin.address",
    "mapreduce.jobhistory.webapp.address",
)

# Each DataNode has its own of these, through which files' contents pass.
_DATANODE_PORTS = ("data", "web")
# Below the range from which the kernel picks, so no other socket takes one while the daemons start.
_PORTS = range(20_000, 32_000)

# These JVMs mostly start and wait, so the optimizing compiler and a parallel collector only take cores away.
QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
OPENS = ["--add-opens=java.base/java.lang=ALL-UNNAMED"]

LOG4J = """log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d{ISO8601} %p %c{2}: %m%n
log4j.logger.org.apache.hadoop.util.NativeCodeLoader=ERROR
"""

# A task counts as this many virtual cores and an application master as one. So one task runs per real
# core, however many masters are waiting on their jobs or lingering after them.
_TASK_VCORES = 8

Settings = dict[str, object]


def free_ports(nodes: int, previous: Mapping[str, int]) -> dict[str, int]:
    """Choose a port for each address, keeping the previous one if it is free, so that URLs stay valid."""
    of_datanodes = (f"datanode-{node}.{use}" for node in range(1, nodes + 1) for use in _DATANODE_PORTS)
    ports = {}
    with contextlib.ExitStack() as held:
        for name in (*ADDRESSES, *of_datanodes):
            port = previous.get(name)
            while name not in ports:
                port = port or random.SystemRandom().choice(_PORTS)
                try:
                    held.enter_context(reserved_for_ipv6(port))
                    held.enter_context(socket.create_server((HOST, port)))
                    ports[name] = port
                except OSError as error:
                    if error.errno != errno.EADDRINUSE:
                        raise
                    port = None
    return ports


def port_options(daemon: str, ports: Mapping[str, int]) -> list[str]:
    """Return the JVM's options that give a daemon its own ports."""
    return [
        f"-Dmloop.port.{use}={ports[name]}" for use in _DATANODE_PORTS if (name := f"{daemon}.{use}") in ports
    ]


def site_files(folder: Path, lib: Path, nodes: int, ports: Mapping[str, int]) -> dict[str, Settings]:
    """Return each configuration file's settings. A daemon gets its own folder as `${mloop.daemon}`."""

    def addresses(prefix: str) -> Settings:
        return {name: f"{HOST}:{port}" for name, port in ports.items() if name.startswith(prefix)}

    return {
        "core-site.xml": _core(ports["dfs.namenode.rpc-address"]),
        "hdfs-site.xml": addresses("dfs.") | _hdfs(nodes),
        "yarn-site.xml": addresses("yarn.") | _yarn(folder, lib, nodes),
        "mapred-site.xml": addresses("mapreduce.") | _mapreduce(folder, lib, nodes),
        "capacity-scheduler.xml": _scheduler(),
        # Application masters listen on every interface, whatever is configured. This turns strangers away.
        "hadoop-policy.xml": {"security.service.authorization.default.hosts": HOST},
    }


def _core(port: int) -> Settings:
    return {
        "fs.defaultFS": f"hdfs://{HOST}:{port}",
        "hadoop.security.authorization": True,
        "ipc.client.connect.max.retries": 10,
        "ipc.client.connect.retry.interval": 200,
    }


def _hdfs(nodes: int) -> Settings:
    return {
        "dfs.replication": min(nodes, 2),
        "dfs.namenode.name.dir": "file://${mloop.daemon}/data",
        "dfs.datanode.data.dir": "file://${mloop.daemon}/data",
        "dfs.datanode.hostname": HOST,
        # For the NameNode, which parses a DataNode's addresses too.
        **{f"mloop.port.{use}": 0 for use in _DATANODE_PORTS},
        "dfs.datanode.address": HOST + ":${mloop.port.data}",
        "dfs.datanode.http.address": HOST + ":${mloop.port.web}",
        "dfs.datanode.ipc.address": f"{HOST}:0",
        "dfs.namenode.safemode.extension": 0,
        # Otherwise closing a file races the DataNode's report, and the loser sleeps for half a second.
        "dfs.namenode.file.close.num-committed-allowed": 1,
        "dfs.namenode.fs-limits.min-block-size": 0,
        # Otherwise any web page that the user visits could write files through the browser.
        "dfs.webhdfs.rest-csrf.enabled": True,
        # Notice a lost node in seconds, and write on without it.
        "dfs.heartbeat.interval": 1,
        "dfs.namenode.heartbeat.recheck-interval": 5000,
        "dfs.namenode.stale.datanode.interval": 3000,
        "dfs.namenode.avoid.read.stale.datanode": True,
        "dfs.namenode.avoid.write.stale.datanode": True,
        "dfs.namenode.redundancy.considerLoad": False,
        "dfs.client.block.write.replace-datanode-on-failure.policy": "NEVER",
    }


def _yarn(folder: Path, lib: Path, nodes: int) -> Settings:
    slots = math.ceil(resources.cores() / nodes)
    vcores = (slots + 1) * _TASK_VCORES - 1
    memory_mb = max(8192, resources.memory() >> 20)
    node: Settings = {
        "hostname": HOST,
        "address": f"{HOST}:0",
        "localizer.address": f"{HOST}:0",
        "webapp.address": f"{HOST}:0",
        "local-dirs": "${mloop.daemon}/local",
        "log-dirs": "${mloop.daemon}/containers",
        "aux-services": "mapreduce_shuffle",
        "env-whitelist": f"JAVA_HOME,HADOOP_CONF_DIR,PATH,LANG,LC_ALL,TZ,{MARK}",
        "resource.memory-mb": memory_mb,
        "resource.cpu-vcores": vcores,
        "vmem-check-enabled": False,
        # Above the default of 90% the node turns unhealthy, and jobs wait for ever.
        "disk-health-checker.max-disk-utilization-per-disk-percentage": 100,
        "log-container-debug-info.enabled": False,
        "resource-monitor.interval-ms": 0,
        "sleep-delay-before-sigkill.ms": 50,
    }
    return {f"yarn.nodemanager.{name}": value for name, value in node.items()} | {
        "yarn.resourcemanager.hostname": HOST,
        "yarn.application.classpath": f"{folder}/etc/hadoop,{lib}/*",
        "yarn.scheduler.minimum-allocation-mb": 128,
        "yarn.scheduler.maximum-allocation-mb": memory_mb,
        "yarn.scheduler.maximum-allocation-vcores": vcores,
        # Otherwise anything that can send an HTTP request to this machine could run a command.
        "yarn.webapp.enable-rest-app-submissions": False,
        "yarn.resourcemanager.webapp.ui-actions.enabled": False,
        "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": 200,
        "yarn.client.application-client-protocol.poll-interval-ms": 50,
        "yarn.resourcemanager.connect.retry-interval.ms": 200,
        "yarn.resourcemanager.connect.max-wait.ms": 60_000,
        "yarn.nm.liveness-monitor.expiry-interval-ms": 15_000,
        "yarn.client.nodemanager-connect.max-wait-ms": 3000,
        "yarn.client.nodemanager-connect.retry-interval-ms": 500,
    }


def _mapreduce(folder: Path, lib: Path, nodes: int) -> Settings:
    # The archive needs a class path that starts with the jars, and YARN's starts with the task's folder.
    options = (
        f"-Djava.net.preferIPv4Stack=true -XX:SharedArchiveFile={archive_path(lib)} -cp {lib}/*:$CLASSPATH"
    )
    return dict.fromkeys(CONTAINER_OPTIONS, options) | {
        "mapreduce.framework.name": "yarn",
        "mapreduce.application.classpath": f"{folder}/etc/hadoop,{lib}/*",
        "mapreduce.shuffle.port": 0,
        "mapreduce.jvm.add-opens-as-default": True,
        "mapreduce.client.submit.file.replication": min(nodes, 2),
        "mapreduce.client.progressmonitor.pollinterval": 100,
        "mapreduce.client.completion.pollinterval": 100,
        "mapreduce.task.progress-report.interval": 1000,
        "mapreduce.map.cpu.vcores": _TASK_VCORES,
        "mapreduce.reduce.cpu.vcores": _TASK_VCORES,
        "mapreduce.job.reduce.slowstart.completedmaps": 1.0,
        "mapreduce.reduce.shuffle.fetch.retry.enabled": False,
        "yarn.app.mapreduce.am.resource.mb": 768,
        "yarn.app.mapreduce.am.command-opts": " ".join(["-Xmx512m", *QUICK_JVM]),
        "yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms": 100,
        # All nodes share one host name, so to shun one would be to shun them all.
        "yarn.app.mapreduce.am.job.node-blacklisting.enable": False,
    }


def _scheduler() -> Settings:
    settings: Settings = {
        "root.queues": "default",
        "root.default.capacity": 100,
        "maximum-am-resource-percent": 0.3,
        "resource-calculator": "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator",
        "node-locality-delay": -1,
        "per-node-heartbeat.maximum-offswitch-assignments": 100,
    }
    return {f"yarn.scheduler.capacity.{name}": value for name, value in settings.items()}

"""Starts, watches and stops the daemons of a cluster that lives in one folder."""

import contextlib
import fcntl
import functools
import getpass
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from mloop.base.errors import MLoopError, Refused
from mloop.base.folders import cache_folder
from mloop.engines.hadoop.capacity import get_json
from mloop.fs.hadoop_site import own_cluster_folder, to_xml
from mloop.tools.cluster import gateway, namespace, processes, settings
from mloop.tools.cluster.archive import archive_path, write_archive
from mloop.tools.cluster.commands import write_commands
from mloop.tools.cluster.jars import DEFAULT_VERSION, lib_folder
from mloop.tools.cluster.java import java_home

CLASSES = {
    "namenode": "hdfs.server.namenode.NameNode",
    "datanode": "hdfs.server.datanode.DataNode",
    "resourcemanager": "yarn.server.resourcemanager.ResourceManager",
    "nodemanager": "yarn.server.nodemanager.NodeManager",
    "historyserver": "mapreduce.v2.hs.JobHistoryServer",
}
_PAGES = {
    "namenode": "dfs.namenode.http-address",
    "resourcemanager": "yarn.resourcemanager.webapp.address",
    "historyserver": "mapreduce.jobhistory.webapp.address",
}
# The masters count a dead node for a while, so only its successor's own log says that it has joined.
_JOINED = {"datanode": b"Successfully sent block report", "nodemanager": b"Registered with ResourceManager"}
_START_SECONDS = 240
_NO_PRIVATE_NETWORK = (
    "this machine does not let you make a private network for the cluster ({reason}). Without one, any "
    "account here could run commands as you. Ask its administrator to allow user namespaces, or, if you "
    "trust everyone who can log in, use `mloop cluster up --insecure`"
)


class Shape(NamedTuple):
    """What a cluster keeps from one start to the next."""

    version: str
    nodes: int
    ports: dict[str, int]
    insecure: bool = True
    """Whether it last started without a private network, as it did if its file does not say."""


class Cluster:
    """A cluster's folder. It is laid out as a `HADOOP_HOME`, with a subfolder for each daemon."""

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self.folder = Path(folder or own_cluster_folder()).resolve()
        self._conf = self.folder / "etc/hadoop"
        self._shape_file = self.folder / "cluster.json"
        self._inside_file = self.folder / "gateway/inside"

    def shape(self) -> Shape:
        if not self._shape_file.exists():
            raise Refused(f"there is no cluster in {self.folder}: start one with `mloop cluster up`")
        return Shape(**json.loads(self._shape_file.read_text()))

    def environment(self) -> dict[str, str]:
        """Return the variables that point MLoop and Hadoop's tools at this cluster."""
        self.shape()
        return {
            "HADOOP_HOME": str(self.folder),
            "HADOOP_CONF_DIR": str(self._conf),
            "PATH": f"{self.folder / 'bin'}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
            # Containers can call a Spark driver only at this address.
            "SPARK_LOCAL_IP": settings.HOST,
        }

    def pages(self) -> dict[str, str]:
        """Return the address of each daemon's web page."""
        ports = self.shape().ports
        return {daemon: f"http://{settings.HOST}:{ports[name]}" for daemon, name in _PAGES.items()}

    def status(self) -> dict[str, int | None]:
        """Return each daemon's process id, or None if it is not running."""
        shape = self.shape()
        nodes = range(1, shape.nodes + 1)
        daemons = [*_PAGES, *(f"{role}-{n}" for n in nodes for role in ("datanode", "nodemanager"))]
        daemons += [] if shape.insecure else ["gateway"]
        return {daemon: self._pid(daemon) for daemon in daemons}

    def up(
        self,
        nodes: int | None = None,
        version: str | None = None,
        *,
        warm: bool = True,
        insecure: bool = False,
    ) -> None:
        """Start the daemons that are not running, and wait until the cluster can take jobs.

        They run in a private network unless `insecure`.
        The first warm start of a release takes 20 seconds longer, and saves 3 on each later job.
        """
        self._claim_folder()
        with self._locked():
            shape = self._next_shape(nodes, version, insecure)
            if not insecure and not self._pid("gateway") and processes.running(self.folder):
                self._stop_all()  # Nothing can reach them any more.
            if not processes.running(self.folder):
                self._configure(shape._replace(ports=settings.free_ports(shape.nodes, shape.ports)))
            missing = [daemon for daemon, pid in self.status().items() if pid is None]
            try:
                self._start(missing)
                lib = lib_folder(shape.version)
                if missing and warm and not archive_path(lib).exists():
                    print("mloop: running one small job, so that later jobs start faster", file=sys.stderr)
                    write_archive(lib, self.environment())
            except BaseException:
                self._stop(missing, signal.SIGKILL)
                raise

    def down(self) -> None:
        """Stop what `up` started, containers included. HDFS's data stays."""
        self.shape()
        with self._locked():
            self._stop_all()
            for local in self.folder.glob("nodemanager-*/local"):
                subprocess.run(["chmod", "-R", "u+w", local], check=False)  # YARN's cache is read-only.
                shutil.rmtree(local, ignore_errors=True)

    def kill_node(self, node: int) -> None:
        """End a node's DataNode, NodeManager and containers at once, as a power cut would."""
        self._stop([f"datanode-{node}", f"nodemanager-{node}"], signal.SIGKILL)

    def _stop_all(self) -> None:
        daemons = list(self.status())
        # YARN keeps no state here, and would wait for its jobs.
        self._stop([name for name in daemons if "manager" in name], signal.SIGKILL)
        self._stop(daemons, signal.SIGTERM)
        self._stop(daemons, signal.SIGKILL)

    def _claim_folder(self) -> None:
        for path in (self.folder, cache_folder("hadoop")):
            if not re.fullmatch(r"[A-Za-z0-9_./+@-]+", str(path)):
                raise Refused(
                    f"Hadoop's daemons cannot work in {path}: choose a path without spaces, accents or "
                    "punctuation, with --folder for the cluster and MLOOP_CACHE for the jars"
                )
        self.folder.mkdir(parents=True, exist_ok=True)
        if not (self.folder / "cluster.lock").exists() and any(self.folder.iterdir()):
            raise Refused(f"{self.folder} holds other files: give the cluster a new or empty folder")
        self.folder.chmod(0o700)

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        with open(self.folder / "cluster.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _next_shape(self, nodes: int | None, version: str | None, insecure: bool) -> Shape:
        if nodes is not None and nodes < 1:
            raise Refused(f"a cluster needs at least one node, not {nodes}")
        if not self._shape_file.exists():
            return Shape(version or DEFAULT_VERSION, nodes or 1, {}, insecure)
        old = self.shape()
        new = Shape(version or old.version, nodes or old.nodes, old.ports, insecure)
        if new.version != old.version or new.nodes < old.nodes:
            raise Refused(
                f"{self.folder} holds the HDFS data of Hadoop {old.version} with --nodes {old.nodes}, "
                "which another version or fewer nodes could lose: choose another --folder"
            )
        if new != old and processes.running(self.folder):
            how = f"--nodes {old.nodes} and {'with' if old.insecure else 'without'} --insecure"
            raise Refused(f"the cluster is running with {how}: run `mloop cluster down` first")
        return new

    def _configure(self, shape: Shape) -> None:
        java_home()  # Before the download.
        lib = lib_folder(shape.version)
        self._conf.mkdir(parents=True, exist_ok=True)
        for name, values in settings.site_files(self.folder, lib, shape.nodes, shape.ports).items():
            (self._conf / name).write_bytes(to_xml(values))
        (self._conf / "log4j.properties").write_text(settings.LOG4J)
        write_commands(self.folder / "bin", java_command(lib), lib, self._conf)
        self._shape_file.write_text(json.dumps(shape._asdict(), indent=2))

    def _start(self, daemons: list[str]) -> None:
        if "gateway" in daemons:
            self._start_gateway()
        formatted = (self.folder / "namenode/data/current/VERSION").exists()
        if not formatted and self._launch("namenode", "-format", "-nonInteractive").wait():
            raise self._failure("namenode", "could not format HDFS")
        started = {
            daemon: self._launch(daemon) for daemon in daemons if daemon not in ("gateway", "historyserver")
        }
        self._wait_until(self._hdfs_ready, "namenode", started)
        # The history server makes its folders in HDFS, and retries only every ten seconds.
        if "historyserver" in daemons:
            started["historyserver"] = self._launch("historyserver")
        self._wait_until(self._yarn_ready, "resourcemanager", started)
        self._wait_until(self._history_ready, "historyserver", started)
        for daemon in started:
            self._wait_until(functools.partial(self._has_joined, daemon), daemon, started)

    def _start_gateway(self) -> None:
        if not shutil.which("nsenter"):
            raise Refused(_NO_PRIVATE_NETWORK.format(reason="util-linux's `nsenter` is not on PATH"))
        self._inside_file.unlink(missing_ok=True)
        ports = map(str, self.shape().ports.values())
        process = self._spawn("gateway", [sys.executable, "-m", gateway.__name__, *ports], os.environ)
        try:
            self._wait_until(lambda: bool(self._inside_file.read_text()), "gateway", {"gateway": process})
        except MLoopError:
            if process.returncode != gateway.NO_NAMESPACE:
                raise
            reason = (self.folder / "gateway/log").read_text().strip()
            raise Refused(_NO_PRIVATE_NETWORK.format(reason=reason)) from None

    def _launch(self, daemon: str, *arguments: str) -> subprocess.Popen[bytes]:
        shape = self.shape()
        folder, lib = self.folder / daemon, lib_folder(shape.version)
        # Containers inherit PATH, and must find a Python of the client's version on it.
        python = Path(sys.executable).resolve().parent
        environment = {name: os.environ[name] for name in ("HOME", "TZ") if name in os.environ} | {
            "JAVA_HOME": str(java_home()),
            "HADOOP_HOME": str(self.folder),
            "HADOOP_CONF_DIR": str(self._conf),
            "LANG": "C.UTF-8",
            "PATH": f"{python}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
            "USER": getpass.getuser(),
        }
        command = [
            *([] if shape.insecure else namespace.entering(int(self._inside_file.read_text()))),
            *java_command(lib),
            "-Xms32m",
            # Without its native library Hadoop runs `chmod` for every file, and this halves the cost.
            "-Djdk.lang.Process.launchMechanism=VFORK",
            "-Xmx1g",
            f"-Dmloop.daemon={folder}",
            *settings.port_options(daemon, shape.ports),
            f"-Dhadoop.tmp.dir={folder}/tmp",
            f"-Djava.io.tmpdir={folder}/tmp",
            f"-Dhadoop.log.dir={folder}/tmp",
            "-cp",
            f"{lib}/*:{self._conf}",
            f"org.apache.hadoop.{CLASSES[daemon.partition('-')[0]]}",
            *arguments,
        ]
        return self._spawn(daemon, command, environment)

    def _spawn(
        self, daemon: str, command: list[str], environment: Mapping[str, str]
    ) -> subprocess.Popen[bytes]:
        folder = self.folder / daemon
        (folder / "tmp").mkdir(parents=True, exist_ok=True)
        with open(folder / "log", "wb") as log:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env={**environment, processes.MARK: str(folder)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        (folder / "pid").write_text(str(process.pid))
        return process

    def _wait_until(
        self, ready: Callable[[], bool], daemon: str, started: dict[str, subprocess.Popen[bytes]]
    ) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while time.monotonic() < deadline:
            for name, process in started.items():
                if process.poll() is not None:
                    raise self._failure(name, "stopped as it started")
            # A daemon that is still starting refuses, or answers with half a page.
            with contextlib.suppress(OSError, ValueError, LookupError):
                if ready():
                    return
            time.sleep(0.25)
        raise self._failure(daemon, f"was not ready after {_START_SECONDS} seconds")

    def _hdfs_ready(self) -> bool:
        query = "/jmx?qry=Hadoop:service=NameNode,name=FSNamesystemState"
        state = self._get("namenode", query)["beans"][0]
        return bool(state["FSState"] == "Operational" and state["NumLiveDataNodes"] >= self.shape().nodes)

    def _yarn_ready(self) -> bool:
        metrics = self._get("resourcemanager", "/ws/v1/cluster/metrics")["clusterMetrics"]
        return bool(metrics["activeNodes"] >= self.shape().nodes)

    def _history_ready(self) -> bool:
        return bool(self._get("historyserver", "/ws/v1/history/info"))

    def _has_joined(self, daemon: str) -> bool:
        return _JOINED.get(daemon.partition("-")[0], b"") in (self.folder / daemon / "log").read_bytes()

    def _get(self, daemon: str, path: str) -> Any:
        return get_json(self.pages()[daemon] + path, 10)

    def _failure(self, daemon: str, what: str) -> MLoopError:
        log = self.folder / daemon / "log"
        tail = "\n".join(log.read_text(errors="replace").splitlines()[-25:])
        return MLoopError(f"the {daemon} {what}. The end of {log}:\n{tail}")

    def _pid(self, daemon: str) -> int | None:
        with contextlib.suppress(FileNotFoundError, ValueError):
            pid = int((self.folder / daemon / "pid").read_text())
            if processes.daemon_of(self.folder, pid) == daemon:
                return pid
        return None

    def _stop(self, daemons: Iterable[str], how: signal.Signals) -> None:
        processes.stop(self.folder, daemons, how)


def java_command(lib: Path) -> list[str]:
    return [
        str(java_home() / "bin/java"),
        *settings.QUICK_JVM,
        *settings.OPENS,
        "-Djava.net.preferIPv4Stack=true",
        f"-XX:SharedArchiveFile={archive_path(lib)}",
    ]

"""Measures the contenders on one input in turns: prepares the input, starts each and checks its output."""

import compileall
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from bench import CORES, ROOT, BenchError, data, faults, outputs, tools
from bench.agreement import Agreement
from bench.measure import Fault, log_ending, measure
from bench.programs import MLOOP, Setup
from bench.results import Measurement, Run
from bench.workloads import WORKLOADS
from mloop.base.errors import MLoopError
from mloop.base.folders import cache_folder
from mloop.tools.cluster.daemons import Cluster

_YARN_NEEDS = ("javac", "mvn", "hdfs_native")
_ENGINE_NEEDS = {"local": (), "local-warm": (), "hadoop": _YARN_NEEDS, "mpi": ("mpiexec", "mpi4py")}
_ENGINE_NEEDS |= dict.fromkeys(("spark", "warm"), (*_YARN_NEEDS, "pyspark"))
_SPARK_OPTIONS = "--driver-memory 4g --conf spark.ui.enabled=false"
_ENVIRONMENT = {
    "PYTHONUNBUFFERED": "",
    "PYTHONPATH": str(ROOT / "bench/jobs"),
    "LC_ALL": "C.UTF-8",
    "PYSPARK_SUBMIT_ARGS": f"--master local[{CORES}] {_SPARK_OPTIONS} pyspark-shell",
    "SPARK_LOCAL_IP": "127.0.0.1",
    # Containers often have no user but root.
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}


def _spark_variables(engine: str, folder: Path) -> dict[str, str]:
    """MLoop starts its own Spark on YARN. A warm session is the same for every contender."""
    if engine != "warm":
        return {"PYSPARK_SUBMIT_ARGS": "--master yarn pyspark-shell"} if engine == "spark" else {}
    from pyspark.find_spark_home import _find_spark_home

    jars = f"--conf spark.yarn.jars=local:{_find_spark_home()}/jars/* --conf spark.executor.memoryOverhead=3g"
    executor = f"--num-executors 1 --executor-cores {CORES} --executor-memory {2 * CORES}g"
    cold = f"--conf spark.executorEnv.MLOOP_CACHE={folder / 'cache'}"
    arguments = f"--master yarn {executor} {jars} {cold} {_SPARK_OPTIONS} pyspark-shell"
    return {"PYSPARK_SUBMIT_ARGS": arguments, "PYSPARK_PYTHON": sys.executable}


def remedies(run: Run) -> set[str]:
    """Return what has to be installed before `run` can be measured."""
    workload = WORKLOADS[run.workload]
    needs = (*workload.needs, *workload.programs[run.program].needs, *_ENGINE_NEEDS[run.engine])
    return {remedy for need in needs if (remedy := tools.remedy(need))}


@cache
def _right_digest(name: str, size: int) -> str | None:
    answer = WORKLOADS[name].answer
    return outputs.digest(answer(size)) if answer else None


def _read_through(source: Path) -> int:
    """Bring an input into the page cache, so that its first contender is not the only one to wait."""
    total = 0
    for path in sorted(source.iterdir()) if source.is_dir() else [source]:
        with path.open("rb") as file:
            while block := file.read(1 << 24):
                total += len(block)
    return total


def _without_machine_code(folder: Path) -> str:
    """Make a cache that has only the built SML programs, so that plain Python is timed with its compiling."""
    folder.mkdir(0o700)
    (folder / "sml").symlink_to(cache_folder("sml"))
    return str(folder)


class Runner(ExitStack):
    """Owns a scratch folder and, while runs need one, a private Hadoop cluster."""

    def __init__(self, scale: float, tries: int) -> None:
        super().__init__()
        self._scale = scale
        self._tries = tries
        self._scratch = Path(self.enter_context(tempfile.TemporaryDirectory(dir=cache_folder("bench"))))
        self._cluster: Cluster | None = None
        self._uploaded: set[Path] = set()
        self._spark_is_primed = False
        compileall.compile_dir(ROOT / "src", quiet=1)  # Installing does this, unless it is editable.
        self.callback(self._stop_cluster)

    def compare(self, runs: list[Run], tell: Callable[[Run, Measurement], None]) -> dict[Run, Measurement]:
        """Measure runs that share an input. They take turns, so that a slow minute is not one's alone."""
        rows: dict[Run, Measurement] = {}
        agreement = Agreement()
        for run in runs * (1 if WORKLOADS[runs[0].workload].loses_node else self._tries):
            if run in rows and rows[run].error:
                continue
            try:
                row = self._try(run, agreement)
                if rows.setdefault(run, row) is not row:
                    rows[run].add(row)
            except (BenchError, MLoopError) as error:
                row = rows[run] = Measurement(error=str(error))
            tell(run, row)
        return rows

    def _try(self, run: Run, agreement: Agreement) -> Measurement:
        workload = WORKLOADS[run.workload]
        size = workload.scaled(run.size, self._scale)
        source = data.prepare(workload.make, size)
        if run.is_on_yarn:
            self._start_cluster(3 if workload.loses_node else 1)
        else:
            self._stop_cluster()
        if run.engine == "spark":
            self._prime_spark()
        with tempfile.TemporaryDirectory(dir=self._scratch) as name:
            folder = Path(name)
            given, output = self._places(source, folder)
            setup = Setup(run.engine, given, _read_through(source), output, size, workload.reducers, folder)
            row = self._measure(run, setup)
            if row.survived is not False:
                row.digest = self._check_output(run, setup, agreement)
            return row

    def _prime_spark(self) -> None:
        """Fill YARN's cache and have the class archive made, as `cluster up` does for Hadoop's jobs."""
        if self._spark_is_primed:
            return
        job = (ROOT / "examples/wordcount.py", ROOT / "examples/data/graph.txt", "--engine", "spark")
        tools.call(*MLOOP, "run", *job, env=self._environment() | _spark_variables("spark", self._scratch))
        self._spark_is_primed = True

    def _measure(self, run: Run, setup: Setup) -> Measurement:
        workload, folder = WORKLOADS[run.workload], setup.folder
        program = workload.programs[run.program]
        command = program.command(setup)
        if run.is_warm:
            small, _ = self._places(data.prepare(workload.make, workload.smallest), folder)
            command[1:1] = [str(ROOT / "bench/jobs/warm_session.py"), small, setup.source, setup.output]
        daemons = list(faults.node_managers(self._cluster).values()) if self._cluster else []
        fault = self._fault(run.engine) if workload.loses_node else None
        environment = self._environment() | _spark_variables(run.engine, folder)
        if not self._cluster:
            environment["MLOOP_CACHE"] = _without_machine_code(folder / "cache")
        os.sync()  # Or this contender would pay for writing the last one's files.
        usage = measure(command, folder, environment, daemons, fault)
        row = Measurement([usage.seconds], [usage.cpu_seconds], usage.tree_bytes, usage.process_bytes)
        row.lines = program.lines()
        row.compiled = any(name.startswith(("mlton", "polyc")) for name in usage.programs)
        row.survived = usage.status == 0 if usage.struck else None
        if row.survived is False:
            return row
        if usage.status:
            raise BenchError(
                f"it ended with status {usage.status}\n$ {' '.join(command)}\n{log_ending(folder)}"
            )
        if run.is_warm:
            row.times = [float((folder / "seconds").read_text())]
        row.shuffled_bytes, row.counters = program.statistics(folder)
        return row

    def _check_output(self, run: Run, setup: Setup, agreement: Agreement) -> str:
        workload, output = WORKLOADS[run.workload], setup.folder / "output"
        if self._cluster:
            self._hdfs("-get", setup.output, output)
            self._hdfs("-rm", "-r", "-skipTrash", f"{setup.output}*")
        if not any(part.stat().st_size for part in output.rglob("part*")):
            raise BenchError("it wrote no output")
        is_json = workload.programs[run.program].writes_json
        if workload.is_approximate:
            return agreement.digest(run.contender, output, is_json)
        lines = workload.read(output)
        if is_json:
            lines = map(outputs.with_plain_key, lines)
        digest = outputs.digest(workload.normalize(lines))
        right = _right_digest(run.workload, setup.size)
        if right and digest != right:
            raise BenchError(f"its output ({digest}) is not the right answer ({right})")
        return digest

    def _fault(self, engine: str) -> Fault:
        if self._cluster:
            return faults.kill_node(self._cluster)
        return faults.kill_rank if engine == "mpi" else faults.kill_worker

    def _environment(self) -> dict[str, str]:
        environment = dict(os.environ)
        if self._cluster:
            environment |= self._cluster.environment()
        path = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
        return environment | _ENVIRONMENT | {"PATH": path}

    def _hdfs(self, *arguments: str | Path) -> None:
        tools.call("hadoop", "fs", *arguments, env=self._environment())

    def _places(self, source: Path, folder: Path) -> tuple[str, str]:
        """Return where a contender finds the input, and where it writes."""
        if not self._cluster:
            return str(source), str(folder / "output")
        if source not in self._uploaded:
            self._hdfs("-put", source, "/")
            self._uploaded.add(source)
        return f"hdfs:///{source.name}", f"hdfs:///{folder.name}"

    def _start_cluster(self, nodes: int) -> None:
        if self._cluster and self._cluster.shape().nodes != nodes:
            self._stop_cluster()
        self._cluster = self._cluster or Cluster(self._scratch / "cluster")
        self._cluster.up(nodes)  # This also brings back a node that was lost.

    def _stop_cluster(self) -> None:
        if self._cluster:
            self._cluster.down()
            shutil.rmtree(self._cluster.folder)
            self._cluster = None
            self._uploaded.clear()
            self._spark_is_primed = False

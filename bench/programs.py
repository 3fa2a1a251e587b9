"""How each kind of program is started. Each reads `setup.source` and writes parts into `setup.output`."""

import json
import math
import re
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from bench import CORES, ROOT, tools
from bench.data import MB
from bench.tools import BASELINES
from mloop.languages.sml.build import build
from mloop.tools.cluster.jars import lib_folder

MLOOP = [sys.executable, "-m", "mloop"]
MPIEXEC = ["mpiexec", "-n", str(CORES)]


@dataclass(frozen=True)
class Setup:
    """One run's circumstances, which are the same for every contender."""

    engine: str
    source: str
    source_bytes: int
    output: str
    size: int
    reducers: int | None
    folder: Path


class Program(ABC):
    sources: list[Path]
    """The code that a user of this tool would write."""
    needs: tuple[str, ...] = ()
    is_mloop = False
    counts_lines = True
    writes_json = False
    """Whether every key and value in its output is JSON."""

    @abstractmethod
    def command(self, setup: Setup) -> list[str]:
        """Build what has to be built, and return the command to measure."""

    def statistics(self, folder: Path) -> tuple[int | None, dict[str, int]]:
        """Return the bytes that a finished run shuffled, if it tells, and its user counters."""
        sizes = re.findall(
            r"Map output materialized bytes=(\d+)", (folder / "log").read_text(errors="replace")
        )
        return sum(map(int, sizes)) if sizes else None, {}

    def lines(self) -> int:
        """Count the lines of the sources that are neither blank nor comments."""
        return sum(count_lines(path) for path in self.sources) if self.counts_lines else 0


_COMMENTS = {
    ".py": r'(\A|(?<=:\n))\s*""".*?"""|^\s*#[^\n]*',
    ".sh": r"^\s*#[^\n]*",
    ".sml": r"\(\*.*?\*\)",
    ".sql": r"^\s*--[^\n]*",
}


def count_lines(path: Path) -> int:
    comments = _COMMENTS.get(path.suffix, r"/\*.*?\*/|//[^\n]*")
    code = re.sub(comments, "", path.read_text(), flags=re.DOTALL | re.MULTILINE)
    return sum(1 for line in code.splitlines() if line.strip())


@dataclass
class MLoop(Program):
    """`mloop run`. In `options`, `{size}` stands for the workload's size."""

    job: str
    options: str = ""
    inputs: tuple[str, ...] = ()
    """Names in the input's folder, for a job that takes several."""
    kernel: str = ""
    """A module of Numba functions that the job imports."""
    append: str = ""
    """A line to add to the job's file."""
    is_release: bool = False
    """Whether it runs on the last release, as a peer."""

    def __post_init__(self) -> None:
        self.is_mloop = not self.is_release
        words = [self.job, *self.options.split(), self.kernel]
        self.sources = [ROOT / word for word in words if word.endswith((".py", ".sml"))]
        self.needs = ("mlton",) if self.job.endswith(".sml") else ("numba",) if self.kernel else ()

    def command(self, setup: Setup) -> list[str]:
        job = ROOT / self.job
        if self.append:
            job = setup.folder / job.name
            job.write_text(f"{self.sources[0].read_text()}\n{self.append}\n")
        # Java and C++ are not timed while they compile, either.
        for source in [job, *self.sources[1:]]:
            if source.suffix == ".sml":
                build(str(source))
        if self.kernel:
            tools.call(sys.executable, "-c", f"import {Path(self.kernel).stem}", cwd=job.parent)
        inputs = [f"{setup.source}/{name}" for name in self.inputs] or [setup.source]
        options = [
            str(ROOT / word) if "/" in word else word.format(size=setup.size) for word in self.options.split()
        ]
        engine = setup.engine.replace("warm", "spark")
        return [
            *(MPIEXEC if engine == "mpi" else []),
            *([str(tools.release())] if self.is_release else MLOOP),
            *["run", str(job), *inputs, "-o", setup.output, "--engine", engine],
            *(["--reducers", str(setup.reducers)] if setup.reducers else []),
            *["--summary", str(setup.folder / "summary.json"), *options],
        ]

    def statistics(self, folder: Path) -> tuple[int | None, dict[str, int]]:
        summary = json.loads((folder / "summary.json").read_text())
        return summary["statistics"].get("shuffled_bytes"), summary["counters"]


class Script(Program):
    """A Python script that takes an input, an output and `arguments`."""

    def __init__(
        self, path: str, *arguments: str, needs: tuple[str, ...] = (), is_mloop: bool = False
    ) -> None:
        self.sources = [ROOT / path]
        self.arguments = arguments
        self.needs = needs
        self.is_mloop = is_mloop

    def command(self, setup: Setup) -> list[str]:
        return [sys.executable, str(self.sources[0]), setup.source, setup.output, *self.arguments]


def peer(tool: str, name: str, *arguments: str) -> Script:
    needs = {"spark": ("pyspark", "javac"), "dask": ("dask", "cytoolz", "orjson")}.get(tool, (tool,))
    return Script(f"bench/baselines/{tool}/{name}.py", *arguments, needs=needs)


class DuckDb(Program):
    needs = ("duckdb",)

    def __init__(self, name: str) -> None:
        self.sources = [BASELINES / f"duckdb/{name}.sql"]

    def command(self, setup: Setup) -> list[str]:
        script = BASELINES / "duckdb/query.py"
        return [
            sys.executable,
            str(script),
            setup.source,
            setup.output,
            str(self.sources[0]),
            str(setup.size),
        ]


class Mrjob(Program):
    """An mrjob file on one of mrjob's runners or, with its imports changed, on MLoop."""

    writes_json = True

    def __init__(self, name: str, runner: str, is_mloop: bool = False) -> None:
        self.sources = [BASELINES / f"mrjob/{name}.py"]
        self.runner = runner
        self.is_mloop = is_mloop
        self.needs = () if is_mloop else ("mrjob",)

    def command(self, setup: Setup) -> list[str]:
        code = self.sources[0].read_text()
        script = setup.folder / self.sources[0].name
        script.write_text(re.sub(r"from mrjob\.\w+", "from mloop.mrjob", code) if self.is_mloop else code)
        return [sys.executable, str(script), setup.source, "-r", self.runner, "-o", setup.output]


def _hadoop(main: str, setup: Setup) -> list[str]:
    """Start a Hadoop client on YARN, or on LocalJobRunner with an even share of the input for each core."""
    settings: dict[str, object] = {"mapreduce.job.reduces": setup.reducers, "io.file.buffer.size": 1 << 17}
    if setup.engine == "hadoop":
        launcher = ["hadoop", "jar", str(tools.java_jar())]
        # What MLoop gives itself: an even share for each core, up to 512 MB, and the serial collector.
        split = setup.source_bytes // (CORES * math.ceil(setup.source_bytes / CORES / (512 << 20))) + 1
        settings["mapreduce.input.fileinputformat.split.minsize"] = max(split, MB)
        settings["mapreduce.input.fileinputformat.split.maxsize"] = max(split, MB)
        settings |= {f"mapreduce.{task}.java.opts": "-XX:+UseSerialGC" for task in ("map", "reduce")}
    else:
        classes = f"{tools.java_jar()}:{BASELINES / 'java'}:{lib_folder()}/*"
        launcher = ["java", f"-Xmx{2 * CORES}g", "-XX:+UseParallelGC", "-cp", classes]
        split = setup.source_bytes // (CORES * math.ceil(setup.source_bytes / CORES / (128 * MB))) + 1
        # The sort buffer stays at its default of 100 MB: a larger one misses the cache and is slower.
        settings |= {
            "mapreduce.local.map.tasks.maximum": CORES,
            "mapreduce.local.reduce.tasks.maximum": CORES,
            "mapreduce.input.fileinputformat.split.minsize": max(split, MB),
            "mapreduce.input.fileinputformat.split.maxsize": max(split, MB),
            "mapreduce.client.progressmonitor.pollinterval": 50,
            "mapreduce.client.completion.pollinterval": 50,
            "hadoop.tmp.dir": setup.folder / "hadoop",
        }
    return [
        *launcher,
        main,
        *(word for name, value in settings.items() for word in ("-D", f"{name}={value}")),
    ]


class Java(Program):
    needs = ("javac", "mvn")

    def __init__(self, name: str, setting: str = "") -> None:
        self.sources = [BASELINES / f"java/{name}.java"]
        self.setting = setting

    def command(self, setup: Setup) -> list[str]:
        setting = ["-D", self.setting.format(size=setup.size)] if self.setting else []
        return [*_hadoop(self.sources[0].stem, setup), *setting, setup.source, setup.output]


class Streaming(Program):
    """A shell script of Streaming jobs, run by Hadoop or by `mloop streaming`."""

    def __init__(self, name: str, needs: tuple[str, ...] = (), is_mloop: bool = False) -> None:
        self.script = BASELINES / f"streaming/{name}.sh"
        self.sources = sorted(self.script.parent.glob(f"{name}.*"))
        self.needs = needs if is_mloop else (*needs, *Java.needs)
        self.is_mloop = is_mloop

    def command(self, setup: Setup) -> list[str]:
        if self.is_mloop:
            streaming = [*MLOOP, "streaming", "-D", f"mapreduce.job.reduces={setup.reducers}"]
        else:
            streaming = _hadoop("org.apache.hadoop.streaming.HadoopStreaming", setup)
        return ["bash", str(self.script), setup.source, setup.output, str(setup.size), *streaming]


class Cpp(Program):
    def __init__(self, name: str, *flags: str, needs: tuple[str, ...] = ()) -> None:
        self.sources = [BASELINES / f"mpi/{name}.cpp", BASELINES / "mpi/world.hpp"]
        self.flags = flags
        self.needs = ("mpicxx", *needs)

    def command(self, setup: Setup) -> list[str]:
        program = tools.mpi_program(self.sources[0], self.flags)
        return [*MPIEXEC, str(program), setup.source, setup.output, str(setup.size)]

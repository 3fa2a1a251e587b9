"""Measurements, and the JSON file in which separate runs add up to one table."""

import json
import platform
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

from bench import CORES, BenchError


class Run(NamedTuple):
    workload: str
    size: int
    """The size in a full run, in the workload's unit. It names the run at every scale."""
    contender: str
    """A program of the workload, then its engine unless that is the local one, as in `python/mpi`."""

    @property
    def program(self) -> str:
        return self.contender.partition("/")[0]

    @property
    def engine(self) -> str:
        return self.contender.partition("/")[2] or "local"

    @property
    def is_on_yarn(self) -> bool:
        return self.engine in ("hadoop", "spark", "warm")

    @property
    def is_warm(self) -> bool:
        """It runs in a Spark session whose start is not timed: on YARN, or on this machine's cores."""
        return self.engine in ("warm", "local-warm")


@dataclass
class Measurement:
    times: list[float] = field(default_factory=list)
    """The seconds of each try."""
    cpu_times: list[float] = field(default_factory=list)
    tree_bytes: int = 0
    process_bytes: int = 0
    shuffled_bytes: int | None = None
    lines: int = 0
    counters: dict[str, int] = field(default_factory=dict)
    compiled: bool = False
    """Whether an SML compiler was among the processes."""
    survived: bool | None = None
    """Whether it finished after losing a node. None if it lost none."""
    digest: str | None = None
    error: str | None = None

    @property
    def seconds(self) -> float:
        return median(self.times)

    @property
    def cpu_seconds(self) -> float:
        return median(self.cpu_times)

    def add(self, later: "Measurement") -> None:
        """Take in another try of the same run."""
        if later.digest != self.digest:
            raise BenchError("its output changed from one run to the next")
        self.times += later.times
        self.cpu_times += later.cpu_times
        self.tree_bytes = max(self.tree_bytes, later.tree_bytes)
        self.process_bytes = max(self.process_bytes, later.process_bytes)
        self.compiled |= later.compiled


def _machine() -> str:
    memory = psutil.virtual_memory().total / 2**30
    return f"{CORES} {platform.machine()} cores, {memory:.0f} GiB, Python {platform.python_version()}"


@dataclass
class Results:
    scale: float
    machine: str = field(default_factory=_machine)
    measurements: dict[Run, Measurement] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> "Results":
        try:
            saved = json.loads(path.read_text())
            rows = {Run(*row.pop("run")): Measurement(**row) for row in saved["measurements"]}
            return cls(saved["scale"], saved["machine"], rows)
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise BenchError(f"cannot read results from {path}: {error}") from error

    def save(self, path: Path) -> None:
        rows = [{"run": run, **asdict(row)} for run, row in self.measurements.items()]
        partial = path.with_suffix(".partial")
        partial.write_text(
            json.dumps({"scale": self.scale, "machine": self.machine, "measurements": rows}, indent=1)
        )
        partial.replace(path)

    def merge(self, path: Path) -> None:
        """Take the measurements in a file, in place of any of the same runs."""
        other = Results.load(path)
        if (other.scale, other.machine) != (self.scale, self.machine):
            raise BenchError(
                f"{path} was measured at --size {other.scale:g} on {other.machine}, "
                f"which does not compare with --size {self.scale:g} on {self.machine}"
            )
        self.measurements |= other.measurements

    def finished(self, runs: Iterable[Run]) -> dict[Run, Measurement]:
        """Return the measurements of those runs that ended without an error."""
        rows = ((run, self.measurements.get(run)) for run in runs)
        return {run: row for run, row in rows if row and not row.error}

    def disagreements(self) -> dict[tuple[str, int], dict[str, list[str]]]:
        """Return the contenders behind each distinct output, for each input that got more than one."""
        outputs: dict[tuple[str, int], dict[str, list[str]]] = {}
        for run, row in self.measurements.items():
            if row.digest:
                outputs.setdefault((run.workload, run.size), {}).setdefault(row.digest, []).append(
                    run.contender
                )
        return {case: digests for case, digests in outputs.items() if len(digests) > 1}

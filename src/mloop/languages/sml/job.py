"""From a .sml or .mlb file to the stages of a job."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from mloop.core import context
from mloop.core.context import Attempt, Task
from mloop.core.stages import Mapper, Partitioner, Reader, Reducer
from mloop.errors import Refused, TaskError
from mloop.languages.sml.build import build
from mloop.languages.sml.definitions import SWITCHED
from mloop.languages.sml.reader import SmlReader
from mloop.languages.sml.session import Executable
from mloop.languages.sml.stages import SmlMapper, SmlPartitioner, SmlReducer


class Stages(NamedTuple):
    mapper: Mapper
    reducer: Reducer | None
    combiner: Reducer | None
    partitioner: Partitioner | None
    reader: Reader | None
    sort_values: bool
    total_order: bool
    warnings: tuple[str, ...]


def _flags(executable: Executable, params: Mapping[str, Any], files: Sequence[str]) -> set[str]:
    """Run the job's top-level declarations as a task would, and return the flags that they set."""
    with tempfile.TemporaryDirectory(prefix="mloop-sml-") as folder:
        for file in files:
            os.symlink(os.path.abspath(file), os.path.join(folder, os.path.basename(file)))
        task = Task(Attempt(0, 0, folder, folder, lambda done, status: None), params)
        try:
            with executable.start(task, folder) as session:
                return session.flags
        except TaskError as error:
            raise Refused(str(error)) from None


def stages(
    path: str, *, compiler: str | None = None, params: Mapping[str, Any] = {}, files: Sequence[str] = ()
) -> Stages:
    """Compile a job, unless it is cached, and return its stages. Raises `Refused` if it cannot run."""
    program = build(path, compiler)
    executable, defined = Executable.of(program), program.defined
    flags = _flags(executable, params, files)
    for flag, name in SWITCHED.items():
        if flag in flags and name not in defined:
            raise Refused(f"{path} sets {flag} to true, but does not define {name}")
    writes = "useWriter" in flags
    return Stages(
        SmlMapper(executable, writes=writes, sets_up="setUpReader" in defined),
        SmlReducer(executable, writes=writes) if "mloop_reduce" in defined else None,
        SmlReducer(executable, combines=True) if "useCombiner" in flags else None,
        SmlPartitioner(executable) if "mloop_partition" in defined else None,
        SmlReader(executable) if "useReader" in flags else None,
        "sortValues" in flags,
        "totalOrder" in flags,
        program.warnings,
    )

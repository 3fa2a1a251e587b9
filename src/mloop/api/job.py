"""A MapReduce job."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from mloop.api.parts import Function, Parts
from mloop.base.errors import MLoopError
from mloop.base.importing import collector_paused

if TYPE_CHECKING:
    from mloop.api.inputs import Inputs
    from mloop.api.result import Result

Path = str | os.PathLike[str]
F = TypeVar("F", bound=Function)


def batch(mapper: F) -> F:
    """Mark a mapper that takes a `pyarrow.RecordBatch` and returns `(keys, values)` as arrays."""
    mapper.mloop_batch = True  # type: ignore[attr-defined]
    return mapper


def _starter(inputs: Inputs, options: Mapping[str, Any]) -> Callable[..., Result]:
    """Return the function that starts jobs. While it is first imported, the workers can import theirs."""
    is_local = options.get("engine") in (None, "local") and options.get("workers") != 0
    if is_local and "mloop.api.running" not in sys.modules:
        from mloop.engines.local.starting import start_early

        start_early(inputs if isinstance(inputs, list | tuple) else [inputs])
    with collector_paused():
        from mloop.api.running import start
    return start


@dataclass(frozen=True)
class Job(Parts):
    """The functions of a job, and how its records are partitioned, ordered, read and written.

    `mapper(key, value)`, `reducer(key, values)` and `combiner(key, values)` yield `(key, value)` pairs. No
    mapper is the identity. No reducer is map-only, unless `reducers` or `total_order` asks for a shuffle.
    `outputs` gives the format of each further output, by the name that `mloop.emit` takes.
    """

    def run(
        self,
        inputs: Inputs,
        output: Path | None = None,
        *,
        params: Mapping[str, Any] | None = None,
        files: Iterable[Path] = (),
        **options: Any,
    ) -> Result:
        """Run the job and return its result. `options` are the command line's, in snake case.

        Raises `Refused` before any task has run, or `JobFailed`.
        """
        start = _starter(inputs, options)
        try:
            return start(self, inputs, output, params, files, options, caller=sys._getframe().f_back)
        except MLoopError as error:
            # The message has the user's traceback, which MLoop's own frames would bury.
            raise error.with_traceback(None)  # noqa: B904

    def submit(
        self,
        inputs: Inputs,
        output: Path | None = None,
        *,
        params: Mapping[str, Any] | None = None,
        files: Iterable[Path] = (),
        **options: Any,
    ) -> Result:
        """Like `run`, without waiting. The result blocks when it is used, and raises the job's error then.

        The job keeps the variables, parameters and input files that it has at this call.
        """
        return _starter(inputs, options)(self, inputs, output, params, files, options, wait=False)

"""What a worker or the fork server does while it waits, so that its first large job need not."""

from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module

import numpy as np

from mloop.base.processes import is_readable
from mloop.core.workload import has_llvm

# The tasks of one job follow each other sooner.
_IDLE_SECONDS = 0.02
_MODULES = (
    *("native.machine", "native.llvm", "core.line_ends", "core.numbering"),
    *(f"compiler.{name}" for name in ("types", "coder", "calls", "feeds", "operations", "runner")),
)


def _imports() -> Iterator[object]:
    return (import_module(f"mloop.{name}") for name in _MODULES)


def _steps() -> Iterator[object]:
    """A task may have to wait for a step, so each takes a few hundredths of a second."""
    yield from _imports()
    from mloop.core import columns, gathering, line_ends, numbering

    # The smallest use of a kernel loads it.
    text = columns.from_python(["a"])
    yield line_ends.bounds(b"a")
    yield gathering.strings(text, row := np.zeros(1, np.int64))
    yield gathering.words(np.zeros(1, np.uint8), row, row)
    yield gathering.joined([text], 1)
    yield numbering.Numbering().number(text)
    yield numbering.Numbering().number(columns.from_python([("a", 1)]))


_left = _steps()


def _until_request(steps: Iterator[object], requests: int, patience: float) -> None:
    if not has_llvm() or is_readable(requests, patience):
        return
    with suppress(Exception):  # A task that needs the step meets the error again, and reports it.
        for _ in steps:
            if is_readable(requests):
                return


def prepare(requests: int) -> None:
    """Import the compiler and load the kernels that all jobs share, until a request comes."""
    _until_request(_left, requests, _IDLE_SECONDS)


def import_compiler(requests: int) -> None:
    """Like `prepare`, without the kernels, since using Arrow would settle whether it sees pandas."""
    _until_request(_imports(), requests, 0)

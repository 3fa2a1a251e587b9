"""What a long-lived worker does while it has no task, so that its first large job need not."""

import select
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module

import numpy as np

from mloop.core.workload import has_llvm

# The tasks of one job follow each other sooner.
_IDLE_SECONDS = 0.02
_COMPILER = ("types", "coder", "operations", "runner")


def _steps() -> Iterator[object]:
    """A task may have to wait for a step, so each takes a few hundredths of a second."""
    from mloop.core import columns, gathering, line_ends, numbering

    for name in _COMPILER:
        yield import_module(f"mloop.compiler.{name}")
    yield import_module("mloop.native.llvm")
    # The smallest use of a kernel loads it.
    text = columns.from_python(["a"])
    yield line_ends.bounds(b"a")
    yield gathering.strings(text, row := np.zeros(1, np.int64))
    yield gathering.words(np.zeros(1, np.uint8), row, row)
    yield gathering.joined([text], 1)
    yield numbering.Numbering().number(text)
    yield numbering.Numbering().number(columns.from_python([("a", 1)]))


_left = _steps()


def prepare(requests: int) -> None:
    """Import the compiler and load the kernels that all jobs share, until a request comes."""
    if not has_llvm() or select.select([requests], [], [], _IDLE_SECONDS)[0]:
        return
    with suppress(Exception):  # A task that needs the step meets the error again, and reports it.
        for _ in _left:
            if select.select([requests], [], [], 0)[0]:
                return

"""Running a function as a task does, compiled and interpreted, to compare the two."""

import linecache
import os
import textwrap
from itertools import count
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from mloop.base.errors import TaskError
from mloop.core import columns, context, keys
from mloop.core.batch import Batch, Groups
from mloop.core.records import BadRecord
from mloop.core.workload import workload
from mloop.formats.encodings import Encoding
from mloop.formats.pairs import PairRecords
from mloop.formats.text import TextRecords
from mloop.languages.python import compiling
from mloop.languages.python.records import RecordMapper, RecordReducer

_numbers = count()


class Outcome(NamedTuple):
    pairs: str
    """As their `repr`, which tells 1 from 1.0 and 0.0 from -0.0."""
    counters: dict[str, int]
    error: tuple[str, str] | None


class Compared(NamedTuple):
    outcome: Outcome
    compiled: int
    """How many calls ran as native code."""
    calls: int
    obstacles: dict[Any, int]


def define(source, **names):
    """Run some source as a module, and return its globals."""
    source, path = textwrap.dedent(source), f"<program {next(_numbers)}>"
    linecache.cache[path] = len(source), None, source.splitlines(True), path
    scope = {"__name__": "program", **names}
    exec(compile(source, path, "exec"), scope)
    return scope


def lines(texts):
    return TextRecords("input", 0, "".join(f"{text}\n" for text in texts).encode(), Encoding())


def items(values):
    """Records with any values, under their numbers."""
    return PairRecords(
        "input", 0, Batch(columns.from_python(range(len(values))), columns.from_python(values))
    )


def outcome_of(work, compiles, params):
    pairs, error, paces = [], None, []
    attempt = context.Attempt(0, 0, "", "", lambda done, status: None)
    with (
        context.running(context.Task(attempt, params or {})) as task,
        mock.patch.dict(os.environ, MLOOP_COMPILE="always"),
        compiling.watched(paces),
    ):
        workload().compiles = compiles
        try:
            for batch in work():
                origins = [] if batch.origins is None else [columns.to_python(batch.origins)]
                pairs += zip(batch.pairs(), *origins, strict=True) if origins else batch.pairs()
        except TaskError as failure:
            error, pairs = (str(failure), failure.place), []
            task.counters.clear()
    runner = paces[0].runner
    return Outcome(repr(pairs), task.counters, error), runner.compiled_calls if runner else 0, runner


def _compare(work, calls, params):
    expected, _, _ = outcome_of(work, False, params)
    found, compiled, runner = outcome_of(work, True, params)
    assert found == expected
    return Compared(found, compiled, calls, dict(runner.obstacles) if runner else {})


def compare_mapper(function, records, params=None):
    """Assert that a mapper does the same both ways. A record that fails is noted, and the rest go on."""

    def work():
        stage, left = RecordMapper(function), records
        while len(left):
            counters = dict(context.task().counters)
            try:
                yield from list(stage.map(iter([left])))
                return
            except BadRecord as failure:
                context.task().counters = counters
                yield from stage.map(iter([left.slice(0, failure.row)] if failure.row else []))
                yield Batch(columns.from_python(["failed"]), columns.from_python([str(failure)]))
                if failure.row + 1 == len(left):
                    return
                left = left.slice(failure.row + 1, len(left))

    return _compare(work, len(records), params)


def compare_reducer(function, groups, params=None):
    """The same for a reducer, given a dict of each key's values."""
    offsets = np.cumsum([0, *map(len, groups.values())])
    values = columns.from_python(value for some in groups.values() for value in some)
    given = Groups(keys.from_python(list(groups)), offsets, values)
    return _compare(lambda: RecordReducer(function).reduce(iter([given])), len(groups), params)

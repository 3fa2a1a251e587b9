"""What a finished job leaves behind, and reading its records back in order."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from mloop.base.options import Options
from mloop.core import columns
from mloop.core.batch import Batch
from mloop.core.history import JobHistory
from mloop.core.report import PairsFile, Skipped
from mloop.core.task_output import named_statistic
from mloop.formats.pairs import read_part
from mloop.formats.writer import Known
from mloop.fs.scratch import Scratch
from mloop.shipping.pickling import Definition

# What a record of a named output is taken to weigh. Such records are mostly whole rows.
_NAMED_RECORD = 256


class Stored(NamedTuple):
    parts: Sequence[PairsFile]
    scratch: Scratch | None
    """Holds the parts for as long as it lives, unless an earlier run's checkpoint does."""
    named: Mapping[str, Sequence[PairsFile]] = {}
    """The parts of each named output."""


class Recipe(NamedTuple):
    """How to get the records of a resumed step that kept only its counters."""

    needs: Sequence["Outcome"]
    run: Callable[[], Stored]


@dataclass(eq=False)
class Outcome:
    history: JobHistory
    options: Options
    data: Stored | Recipe
    interleaved: bool
    """The parts' keys overlap, so that reading in key order takes a merge."""
    textual: bool
    writer: Any
    """The job's own output format, if it has one."""
    params: Mapping[str, Any]
    files: Sequence[str]
    """Those that a user's writer may open."""
    size: int
    """A nominal size in bytes that, unlike the parts' real one, does not depend on how the job ran."""
    definitions: frozenset[Definition]
    skipped: Sequence[Skipped]
    """The records that this job and those before it skipped."""
    known: Known = field(default_factory=Known)
    outputs: Mapping[str, Any] = field(default_factory=dict)
    """The format of each named output."""
    part_of: "tuple[Outcome, str] | None" = None
    """If this is a named output, the job's outcome, which keeps the records alive, and the name."""
    fingerprint: str = field(default_factory=lambda: os.urandom(16).hex())

    @property
    def stored(self) -> Stored:
        # A loop rather than recursion, since a workflow may have thousands of rounds.
        waiting = [self]
        while isinstance(self.data, Recipe):
            last = waiting.pop()
            if isinstance(last.data, Recipe):
                if missing := [needed for needed in last.data.needs if isinstance(needed.data, Recipe)]:
                    waiting += [last, *missing]
                else:
                    last.data = last.data.run()
        return self.data

    @property
    def parts(self) -> Sequence[PairsFile]:
        return self.stored.parts

    @property
    def records(self) -> int:
        return self._count(named_statistic(self.part_of[1]) if self.part_of else "output")

    def _count(self, statistic: str) -> int:
        return self.history.statistics.get(f"{statistic}_records", 0)

    def named(self, name: str) -> "Outcome":
        """Return one of the job's named outputs."""
        return replace(
            self,
            options=replace(self.options, **Options().only("output")),
            data=Recipe([self], lambda: Stored(self.stored.named[name], self.stored.scratch)),
            interleaved=False,
            writer=self.outputs[name],
            size=_NAMED_RECORD * self._count(named_statistic(name)),
            skipped=(),
            known=self.known._replace(blank=None),
            outputs={},
            part_of=(self, name),
            fingerprint=f"{self.fingerprint}/{name}",
        )

    def batches(self) -> Iterator[Batch]:
        """Yield the records as one reducer would have written them, or in input order if there was none."""
        parts = [part for part in self.parts if part.blocks]
        if not self.interleaved or len(parts) < 2:
            for part in parts:
                yield from read_part(part)
            return
        from mloop.core.merge import merge
        from mloop.core.spill import FAN_IN, external_sort

        unplaced: list[PairsFile] = []

        def by_origin(part: PairsFile) -> Iterator[Batch]:
            for batch in read_part(part):
                if batch.origins is not None:
                    yield Batch(batch.origins, columns.tuple_of([batch.keys, batch.values]))
                elif part not in unplaced:
                    unplaced.append(part)

        if len(parts) <= 2 * FAN_IN:
            ordered = merge([by_origin(part) for part in parts])
        else:
            spills = Scratch()
            batches = (batch for part in parts for batch in by_origin(part))
            ordered = external_sort(batches, self.options.memory, spills.path, Counter())
        for batch in ordered:
            yield Batch(*columns.fields(batch.values))
        # What belongs to no key, such as the output of `close`, comes last.
        for part in sorted(unplaced):
            yield from (batch for batch in read_part(part) if batch.origins is None)

"""What a finished job leaves behind, and reading its records back in order."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mloop.core import columns
from mloop.core.batch import Batch
from mloop.core.merge import merge
from mloop.core.report import PairsFile, Skipped
from mloop.core.spill import FAN_IN, external_sort
from mloop.formats.pairs import read_part
from mloop.history import JobHistory
from mloop.options import Options
from mloop.scratch import Scratch


@dataclass(frozen=True)
class Outcome:
    history: JobHistory
    options: Options
    parts: Sequence[PairsFile]
    scratch: Scratch
    """Holds the parts for as long as this object lives."""
    interleaved: bool
    """The parts' keys overlap, so that reading in key order takes a merge."""
    textual: bool
    writer: Any
    """The job's own output format, if it has one."""
    params: Mapping[str, Any]
    size: int
    """A nominal size in bytes that, unlike the parts' real one, does not depend on how the job ran."""
    classes: frozenset[type]
    skipped: Sequence[Skipped]
    """The records that this job and those before it skipped."""

    @property
    def records(self) -> int:
        return self.history.statistics.get("output_records", 0)

    def batches(self) -> Iterator[Batch]:
        """Yield the records as one reducer would have written them, or in input order if there was none."""
        parts = [part for part in self.parts if part.blocks]
        if not self.interleaved or len(parts) < 2:
            for part in parts:
                yield from read_part(part)
            return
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

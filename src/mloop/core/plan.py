"""What every task of a job is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mloop.core.stages import Mapper, Partitioner, Reader, Reducer, ValueOrder, Writer


@dataclass(frozen=True)
class Source:
    """How one of the job's inputs is read and mapped."""

    reader: Reader
    mapper: Mapper


@dataclass(frozen=True)
class Plan:
    sources: Sequence[Source]
    reducers: int
    """0 for a map-only job."""
    partitioner: Partitioner
    reducer: Reducer
    combiner: Reducer | None = None
    value_order: ValueOrder | None = None
    writer: Writer | None = None
    outputs: Mapping[str, Writer | None] = field(default_factory=dict)
    """The named outputs. Like `writer`, theirs is None if the job writes no directory."""
    pairs_folder: str | None = None
    """An existing scratch folder, reachable by all tasks, if the output is to be kept as typed pairs."""
    params: Mapping[str, Any] = field(default_factory=dict)
    memory: int = 512 << 20
    skip_bad_records: int = 0
    retries: bool = True
    """A task that crashes is run again."""
    compress_blocks: bool = False
    compiles: bool = False
    """Tasks may run Python functions as native code."""
    input_size: int = 0
    slots: int = 1
    """With `input_size`, this tells a task whether compiling will pay."""

    @property
    def stage_files(self) -> list[str]:
        stages = [self.partitioner, self.reducer, self.combiner, self.value_order, self.writer]
        stages += self.outputs.values()
        stages += [stage for source in self.sources for stage in (source.reader, source.mapper)]  # type: ignore[misc]
        return sorted({path for stage in stages if stage for path in stage.files})

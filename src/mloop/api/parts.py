"""The fields of a `Job`, apart from running it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mloop.base.options import Options
    from mloop.core.stages import Mapper, Partitioner, Reader, Reducer, Writer
    from mloop.formats.options import Format

Function = Callable[..., Any]


@dataclass(frozen=True)
class Parts:
    mapper: Function | Mapper | None = None
    reducer: Function | Reducer | None = None
    _: KW_ONLY
    combiner: Function | Reducer | None = None
    partitioner: Function | Partitioner | None = None
    reducers: int | None = None
    sort_values: bool | Function = False
    total_order: bool = False
    reader: str | Format | Function | Reader | None = None
    writer: str | Format | Function | Writer | None = None
    outputs: Mapping[str, str | Format | Function | None] = field(default_factory=dict, hash=False)
    name: str | None = None

    def completed(
        self, options: Options, params: Mapping[str, Any], files: Sequence[str], warn: Callable[[str], None]
    ) -> Parts:
        """Return the job as it is for one run. A language overrides this if its parts depend on the run."""
        return self

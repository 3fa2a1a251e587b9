"""The fields of a `Job`, apart from running it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mloop.base.options import Options
    from mloop.core.stages import Mapper, Partitioner, Reader, Reducer, Writer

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
    reader: str | Function | Reader | None = None
    writer: str | Function | Writer | None = None
    name: str | None = None

    def completed(
        self, options: Options, params: Mapping[str, Any], files: Sequence[str], warn: Callable[[str], None]
    ) -> Parts:
        """Return the job as it is for one run. A language overrides this if its parts depend on the run."""
        return self

"""What a job returns."""

from __future__ import annotations

import os
import shutil
import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from mloop import fs
from mloop.api.pending import Pending
from mloop.base.errors import MLoopError, TaskError
from mloop.base.options import Options
from mloop.driver import session as sessions
from mloop.driver.session import Session

if TYPE_CHECKING:
    import pyarrow as pa

    from mloop.driver.outcome import Outcome
    from mloop.fs.scratch import Scratch


def _joined(folder: str) -> str:
    """Return one file with all of a folder's parts."""
    with fs.open(path := f"{folder}-{os.urandom(4).hex()}", "wb") as joined:
        for entry in fs.ls(folder):
            with fs.open(entry.path, "rb") as part:
                shutil.copyfileobj(part, joined, 1 << 20)
    return path


class Result:
    """A job's records and counters. It can be iterated any number of times, and be another job's input.

    Its records are scratch data, removed with the object or the process.
    """

    def __init__(self, outcome: Outcome | Pending[Outcome]) -> None:
        self._outcome = outcome
        self._as_files: Scratch | None = None
        self._as_table: Scratch | None = None

    @property
    def outcome(self) -> Outcome:
        return self._outcome.get() if isinstance(self._outcome, Pending) else self._outcome

    @property
    def finished(self) -> bool:
        """False while a submitted job still runs."""
        return not isinstance(self._outcome, Pending) or self._outcome.finished

    def wait(self) -> Result:
        """Wait until a submitted job has ended, and raise its error if it failed."""
        self.outcome  # noqa: B018
        return self

    @property
    def counters(self) -> Counter[str]:
        """The job's counters by name. One that was never incremented reads as 0."""
        return Counter(self.outcome.history.counters)

    @property
    def outputs(self) -> dict[str, Result]:
        """The records that `mloop.emit` gave to each of the job's named outputs."""
        return {name: Result(self.outcome.named(name)) for name in self.outcome.outputs}

    def __len__(self) -> int:
        return self.outcome.records

    def __bool__(self) -> bool:
        """True even if there are no records, and without waiting for a submitted job."""
        return True

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        """Yield the pairs in the order of the keys that were reduced, or of the input if none were."""
        for batch in self.outcome.batches():
            yield from batch.pairs()

    def to_arrow(self) -> pa.Table:
        """Return the records as a table with the columns `key` and `value`. Tuples become structs."""
        import pyarrow as pa

        from mloop.core.batch import Batch
        from mloop.formats.pairs import to_table

        batches = list(self.outcome.batches())
        if not batches:
            blank = self.outcome.known.blank
            batches = [Batch(pa.nulls(0), pa.nulls(0)) if blank is None else blank]
        try:
            return pa.Table.from_batches([to_table(Batch.concat(batches))])
        except TaskError as error:
            raise MLoopError(str(error)) from None

    def _rows(self) -> pa.RecordBatchReader:
        """Return the rows that Parquet output would have. They lie in scratch, and need not fit in memory."""
        import pyarrow as pa

        from mloop.driver.printing import write_with
        from mloop.formats.arrow_output import ArrowWriter
        from mloop.fs.scratch import Scratch

        if self._as_table is None:
            scratch, writer = Scratch(), ArrowWriter(None)
            writer.known = self.outcome.known
            with open(f"{scratch.path}/rows", "wb") as file:
                write_with(writer, self.outcome, file)
            self._as_table = scratch
        return pa.ipc.open_stream(pa.memory_map(f"{self._as_table.path}/rows"))

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        """Let DuckDB, Polars and `pyarrow.table` read the records, with the columns of `to_pandas`."""
        rows: Any = self._rows()
        return rows.__arrow_c_stream__(requested_schema)

    def to_pandas(self) -> Any:
        """Return a DataFrame with a column for each field of the keys and the values."""
        from mloop.formats.arrow_output import to_pandas

        return to_pandas(self._rows().read_all())

    def save(self, path: str | os.PathLike[str], format: Any = None, **options: Any) -> None:
        """Write the parts that the job would have written. `options` are the output options of `Job.run`."""
        self.save_with((), path, format, options)

    def save_with(
        self, earlier: Sequence[Result], path: str | os.PathLike[str], format: Any, options: Mapping[str, Any]
    ) -> None:
        """Like `save`, with the named outputs of `earlier` results before this one's own."""
        ran_with = self.outcome.options
        own = ran_with.only("output") if format in (None, ran_with.output_format) else {}
        given = {
            name: value for name, value in {"output_format": format, **options}.items() if value is not None
        }
        self._save(os.fspath(path), {**own, "overwrite": False, **given}, [*earlier, self])

    def _save(self, path: str, options: Mapping[str, Any], named: Sequence[Result] = ()) -> None:
        """`named` are the results whose named outputs are saved too."""
        from mloop.core.identity import IdentityMapper
        from mloop.driver.request import Input, Request
        from mloop.driver.run import run_job

        outcome = self.outcome
        settled = Options(**outcome.options.only("where", "hadoop")).updated(options)
        sources = [(None, outcome), *((n, r.outcome.named(n)) for r in named for n in r.outcome.outputs)]
        request = Request(
            name=f"saving {outcome.history.name}",
            inputs=[Input(one, None, IdentityMapper(), settled, True, name) for name, one in sources],
            options=settled,
            writer=outcome.writer,
            outputs={name: one.writer for name, one in sources if name},
            params=outcome.params,
            files=list(dict.fromkeys(path for _, one in sources for path in one.files)),
            output=path,
            keep_pairs=False,
            internal=True,
        )
        run_job(request, sessions.current() or Session(settled), threading.Event())

    def as_input(self, format: Any) -> Outcome | str:
        """Return what the next job reads: the pairs, or real files where text needs a reader or a writer."""
        outcome = self.outcome
        is_plain_text = format in (None, "text") and outcome.writer is None
        required = getattr(format, "required", False)
        if is_plain_text or not (outcome.textual or required):
            return outcome
        if self._as_files is None:
            from mloop.engines.registry import engine_for

            scratch = engine_for(outcome.options).scratch()
            self._save(f"{scratch.path}/text", {})
            self._as_files = scratch
        folder = f"{self._as_files.path}/text"
        # Such a reader's records may span lines, and parts that follow each other may end at any line.
        return _joined(folder) if required and not outcome.interleaved else folder

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Result stays in the driver. Give it as an input, or use dict(result)")

    def _repr_html_(self) -> str:
        from mloop.watching.notebook import result_table

        return result_table(
            repr(self)[len("<mloop.") : -1], (lambda: self.outcome) if self.finished else None
        )

    def __repr__(self) -> str:
        if not self.finished:
            return "<mloop.Result of a running job>"
        try:
            outcome = self.outcome
        except MLoopError:
            return "<mloop.Result of a failed job>"
        return f"<mloop.Result of {outcome.history.name}: {outcome.records:,} records>"

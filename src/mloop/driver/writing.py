"""A job's writers: one for its own output and one for each named output, told what the driver knows."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from mloop.base.errors import Refused, TaskError
from mloop.base.options import Options
from mloop.core import columns
from mloop.core.batch import Batch
from mloop.core.history import JobHistory
from mloop.core.records import InputFile
from mloop.core.stages import Writer
from mloop.driver.outcome import Outcome
from mloop.driver.publish import OUTPUT_NAME, RESERVED_NAMES
from mloop.driver.request import Request
from mloop.formats.wrapping import arrow_schema
from mloop.formats.writer import FileWriter, Known
from mloop.languages.python.formats import reader_for
from mloop.languages.python.writers import writer_for


def check_outputs(outputs: Any) -> None:
    if not isinstance(outputs, Mapping):
        raise Refused(
            f'outputs maps each name to a format, as in {{"rejected": "jsonl"}}, not {outputs!r:.80}'
        )
    for name, format in outputs.items():
        if not isinstance(name, str) or not re.fullmatch(OUTPUT_NAME, name):
            raise Refused(f"an output's name is a letter and then letters, digits, _ or -, not {name!r}")
        if name.lower() in RESERVED_NAMES:
            raise Refused(f"an output cannot be named {name!r}, since _{name} has a meaning of its own")
        writer_for(format, Options())


def check_writers(request: Request) -> None:
    """Refuse formats and options that do not fit each other."""
    options = request.options
    writer = own_writer(request)
    makes_folders = request.outputs or not isinstance(writer, FileWriter)
    if options.java_writer and request.output is not None and makes_folders:
        raise Refused("--java-writer writes one folder of parts, without named outputs or partition_by")


def own_writer(request: Request, known: Known | None = None) -> Writer:
    return writer_for(request.options.output_format or request.writer, request.options, known)


def named_writers(request: Request, known: Known) -> dict[str, Writer]:
    """Return the writers of the outputs that the job's functions emit to."""
    known = known._replace(blank=None)
    emitted = (name for name in request.outputs if name not in request.copied)
    return {name: writer_for(request.outputs[name], Options(), known) for name in emitted}


def _input_types(request: Request, files: Sequence[InputFile]) -> Iterator[Mapping[str, pa.DataType]]:
    firsts = {file.source: file for file in reversed(files)}
    for source, given in enumerate(request.mapped):
        if isinstance(given.origin, Outcome):
            yield from given.origin.known.inputs
        elif source in firsts:
            try:
                schema = arrow_schema(reader_for(given.format, given.options), firsts[source])
            except (TaskError, OSError):
                continue  # The task that reads the file says what is wrong with it.
            if schema is not None:
                yield dict(zip(schema.names, schema.types, strict=True))


def known_before(request: Request, files: Sequence[InputFile], memory: int) -> Known:
    """Return what is known of a job's records before it runs. `files` are its listed inputs."""
    earlier = [given.origin.known for given in request.mapped if isinstance(given.origin, Outcome)]
    if earlier and request.internal and all(given.by_part for given in request.inputs):
        return earlier[0]._replace(memory=memory)
    inputs = {tuple(types.items()): types for types in _input_types(request, files)}
    reduced = request.reducer is not None or any(known.reduced for known in earlier)
    return Known(request.textual, tuple(inputs.values()), reduced, None, memory)


def known_after(known: Known, history: JobHistory) -> Known:
    """Add the columns of a result that has no records: those of an empty table, or of a filter's input."""
    if history.statistics.get("output_records") or known.blank is not None:
        return known
    blank = next((report.blank for report in history.last_reports if report.blank is not None), None)
    if blank is None and len(known.inputs) == 1 and not known.reduced:
        blank = Batch(pa.nulls(0), columns.as_it_is(pa.nulls(0, pa.struct(known.inputs[0].items()))))
    return known._replace(blank=blank)

"""Reading and writing through a format alone, which is quick enough to try every split size."""

import io
import os
from itertools import pairwise

from mloop.base.options import Options
from mloop.core import columns
from mloop.core.batch import Batch
from mloop.core.records import InputFile, Range
from mloop.core.uses import EVERYTHING
from mloop.formats.output_registry import writer_for
from mloop.formats.registry import reader_for


def input_file(path):
    return InputFile(0, str(path), str(path), os.path.getsize(path))


def chunks(
    path, format=None, split_size=None, split_records=None, chunk_size=1 << 16, uses=EVERYTHING, **options
):
    file = input_file(path)
    reader = reader_for(format, Options().updated(options)).prepared([file], uses)
    bounds = None
    if split_size:
        bounds = reader.split(file, -(-file.size // split_size))
    elif split_records:
        bounds = reader.split_records(file, split_records)
    for start, end in [(0, None)] if bounds is None else pairwise(bounds):
        for records in reader.read(Range(file, start, end, file.size), chunk_size):
            assert len(records)
            assert 0 <= records.progress <= 1
            yield records


def read(path, format=None, **how):
    return [pair for records in chunks(path, format, **how) for pair in zip(*records.pairs(), strict=True)]


def values(path, format=None, **how):
    return [value for _, value in read(path, format, **how)]


def raw(path, format=None, **how):
    return [pair for records in chunks(path, format, **how) for pair in records.raw().pairs()]


def written(pairs, format=None, batch_size=1 << 16, **options):
    batches = (pairs[start : start + batch_size] for start in range(0, len(pairs), batch_size))
    stream = io.BytesIO()
    writer_for(format, Options().updated(options)).write_stream(
        (
            Batch(columns.from_frozen([k for k, _ in b]), columns.from_python(v for _, v in b))
            for b in batches
        ),
        stream,
    )
    return stream.getvalue()

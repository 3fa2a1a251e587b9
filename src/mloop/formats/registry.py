"""The reader for each input format. Each is imported when it is asked for, since some bring a library."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pyarrow as pa

from mloop.base.errors import Refused
from mloop.base.options import Options, flag
from mloop.core.stages import Reader
from mloop.formats.encodings import Encoding
from mloop.formats.options import (
    Avro,
    Csv,
    Format,
    Jsonl,
    KeyValue,
    Parquet,
    SequenceFile,
    Text,
    Whole,
    settle,
)
from mloop.formats.text import TextReader

_DECODED = (Text, Csv, Jsonl, SequenceFile)
_APPLY_TO = {"delimiter": (Csv,), "encoding": _DECODED, "encoding_errors": _DECODED}


def format_of(format: Any, options: Options) -> Any:
    """Return a `Format` with all that the options say of it, or a user's or a language's own reader."""
    format = settle(format, "input", options.input_options)
    if isinstance(format, Csv) and options.delimiter is not None:
        if format.delimiter not in (None, options.delimiter):
            raise Refused(f"--delimiter {options.delimiter!r} contradicts the delimiter of {format}")
        return replace(format, delimiter=options.delimiter)
    return format


def check_options(inputs: Iterable[tuple[Any, Options]]) -> None:
    """Refuse an option that applies to none of a job's inputs, each given as its format and its options."""
    default, settled = Options(), [(format_of(format, options), options) for format, options in inputs]
    for name, kinds in _APPLY_TO.items():
        given = [format for format, options in settled if getattr(options, name) != getattr(default, name)]
        if given and not any(isinstance(format, kinds) for format in given):
            what = f"{given[0].name} input" if isinstance(given[0], Format) else "a job with its own reader"
            hint = ""
            if name == "delimiter" and isinstance(given[0], Text):
                hint = ". For fields, add --input-format csv; for records, use --input-option delimiter=TEXT"
            raise Refused(f"{flag(name)} does not apply to {what}{hint}")


def members_for(format: Any, options: Options) -> str | bool:
    """Say whether an archive stands for its members, or give the pattern that chooses among them."""
    format = format_of(format, options)
    # A whole file, and the file that a user's reader gets, may well be meant to be an archive.
    return getattr(format, "members", None) or (isinstance(format, Format) and not isinstance(format, Whole))


def reader_for(format: Any, options: Options) -> Reader:
    """Return the reader of single files in a format. A language's own reader is returned as it is."""
    format = format_of(format, options)
    if isinstance(format, Reader):
        return format
    encoding = Encoding.named(options.encoding, options.encoding_errors)
    match format:
        case Text(delimiter=str() | bytes() as delimiter):
            from mloop.formats.delimited import DelimitedPairs, DelimitedReader, DelimitedRecords

            records = DelimitedPairs if isinstance(format, KeyValue) else DelimitedRecords
            return DelimitedReader(encoding, delimiter, records)
        case KeyValue():
            from mloop.formats.keyvalue import KeyValueReader

            return KeyValueReader(encoding)
        case Text():
            return TextReader(encoding)
        case Jsonl():
            from mloop.formats.jsonl import JsonlReader

            return _with_folders(JsonlReader(encoding), format.hive, pa.int64())
        case Csv():
            from mloop.formats.csv.reader import CsvReader

            return _with_folders(CsvReader(encoding, format), format.hive)
        case Parquet():
            from mloop.formats.parquet.reader import ParquetReader

            return ParquetReader(format)
        case Avro():
            from mloop.formats.avro.reader import AvroReader

            return _with_folders(AvroReader(), format.hive, pa.int64(), pa.date32())
        case SequenceFile():
            from mloop.formats.sequence import SequenceReader

            return SequenceReader(encoding)
        case Whole():
            from mloop.formats.whole import WholeReader

            return WholeReader()
    raise Refused(
        f"an input format is a name, such as 'csv', an mloop.Csv(...) or a function, not {format!r}"
    )


def _with_folders(reader: Reader, hive: bool, *kinds: pa.DataType) -> Reader:
    from mloop.formats.hive import HiveReader

    return HiveReader(reader, kinds) if hive else reader

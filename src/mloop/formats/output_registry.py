"""Output formats by name. Each is imported when it is asked for, since some bring a library with them."""

from typing import Any

from mloop.base.errors import Refused
from mloop.base.options import Options
from mloop.core.stages import Writer
from mloop.formats.codecs import codec_named
from mloop.formats.text_output import TextWriter


def output_codec(options: Options) -> str | None:
    return codec_named(options.compress) if options.compress else None


def writer_for(format: Any, options: Options) -> Writer:
    """Return the writer for a format's name. A language's own writer is returned as it is."""
    if isinstance(format, Writer):
        return format
    separator = options.separator
    if separator is not None and format in ("jsonl", "parquet"):
        raise Refused(f"--separator is for text and csv output, not {format}")
    match format:
        case None | "text":
            return TextWriter(output_codec(options), "\t" if separator is None else separator)
        case "jsonl":
            from mloop.formats.jsonl_output import JsonlWriter

            return JsonlWriter(output_codec(options))
        case "csv":
            from mloop.formats.csv.writer import CsvWriter

            return CsvWriter(output_codec(options), "," if separator is None else separator)
        case "parquet":
            from mloop.formats.parquet.writer import ParquetWriter

            return ParquetWriter(options.compress)
    raise Refused(f"there is no output format {format!r}; choose from text, jsonl, csv, parquet")

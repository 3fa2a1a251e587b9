"""Output formats by name. Each is imported when it is asked for, since some bring a library with them."""

from typing import Any

import pyarrow as pa

from mloop.base.errors import Refused
from mloop.base.options import Options
from mloop.core.stages import Writer
from mloop.formats.codecs import codec_named
from mloop.formats.options import Avro, Csv, Format, Parquet, Table, settle
from mloop.formats.table_rows import Naming
from mloop.formats.text_output import TextWriter
from mloop.formats.writer import FileWriter, Known


def output_codec(compress: str | None) -> str | None:
    return codec_named(compress) if compress else None


def _agreed(own: str | None, given: str | None, flag: str) -> str | None:
    if own and given is not None and own != given:
        raise Refused(f"{flag} is {given!r}, but the job's writer has {own!r}")
    return own or given


def _schema(format: Format, of_folders: bool = False) -> pa.Schema | None:
    """Return the columns of the parts, or else those that name their folders."""
    if not isinstance(format, Table) or format.schema is None:
        return None
    from mloop.formats.schemas import parse_schema

    schema, folders = parse_schema(format.schema), format.partition_by or ()
    return pa.schema([field for field in schema if (field.name in folders) == of_folders])


def _file_writer(format: Format, options: Options) -> FileWriter:
    compress = _agreed(format.compress, options.compress, "--compress")
    separator, schema = options.separator, _schema(format)
    if isinstance(format, Csv):
        from mloop.formats.csv.writer import CsvWriter

        if isinstance(format.header, tuple):
            raise Refused(
                "the header of csv output is true or false; its names come from the rows or a schema"
            )
        separator = _agreed(format.delimiter, separator, "--separator")
        return CsvWriter(
            output_codec(compress),
            "," if separator is None else separator,
            schema,
            header=format.header is not False,
            spreadsheet=format.spreadsheet,
        )
    if not isinstance(format, Table):
        return TextWriter(output_codec(compress), "\t" if separator is None else separator)
    if separator is not None:
        raise Refused(f"--separator is for text and csv output, not {format.name}")
    if isinstance(format, Parquet):
        from mloop.formats.parquet.writer import ParquetWriter

        return ParquetWriter(compress, schema)
    if isinstance(format, Avro):
        from mloop.formats.avro.writing import AvroWriter

        return AvroWriter(compress, schema)
    if schema is None:
        from mloop.formats.jsonl_output import JsonlWriter

        return JsonlWriter(output_codec(compress))
    from mloop.formats.jsonl_table_output import JsonlTableWriter

    return JsonlTableWriter(output_codec(compress), schema)


def writer_for(format: Any, options: Options, known: Known | None = None) -> Writer:
    """Return the writer for a format or its name. A language's own writer is returned as it is."""
    format = settle(format, "output", options.output_options)
    if isinstance(format, Writer):
        if options.separator is not None:
            raise Refused("--separator does not apply to a job with its own writer")
        if options.compress and output_codec(options.compress) != getattr(format, "codec", None):
            raise Refused("--compress does not apply to this job's own writer")
        return format
    if not isinstance(format, Format):
        raise Refused(f"a writer is a format, its name or a function, not {format!r:.80}")
    writer = _file_writer(format, options)
    writer.known = known or Known()
    if not isinstance(format, Table):
        return writer
    writer.naming = Naming(format.key_names, format.value_names)
    if format.partition_by:
        from mloop.formats.partitioned_output import PartitionedWriter

        return PartitionedWriter(writer, format.partition_by, _schema(format, of_folders=True))
    return writer

"""Formats by name."""

from collections.abc import Callable
from typing import Any

from mloop.core.stages import Reader, Writer
from mloop.errors import Refused
from mloop.formats.codecs import codec_named
from mloop.formats.encodings import Encoding
from mloop.formats.keyvalue import KeyValueReader
from mloop.formats.text import TextReader
from mloop.formats.text_output import TextWriter
from mloop.options import Options


def reader_for(format: str | Callable[..., Any] | Reader | None, options: Options) -> Reader:
    """Return the reader for a format's name, a user's function or a language's own reader."""
    if isinstance(format, Reader):
        return format
    if format in (None, "text"):
        return TextReader(Encoding.named(options.encoding, options.encoding_errors))
    if format == "keyvalue":
        return KeyValueReader(Encoding.named(options.encoding, options.encoding_errors))
    raise Refused(f"there is no input format {format!r}")


def writer_for(format: str | Callable[..., Any] | Writer | None, options: Options) -> Writer:
    """Return the writer for a format's name, a user's function or a language's own writer."""
    if isinstance(format, Writer):
        return format
    codec = codec_named(options.compress) if options.compress else None
    if format in (None, "text"):
        return TextWriter(codec, "\t" if options.separator is None else options.separator)
    raise Refused(f"there is no output format {format!r}")

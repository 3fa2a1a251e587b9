"""How the bytes of text inputs are decoded."""

import codecs
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa

from mloop.base.errors import Refused, TaskError
from mloop.core import columns
from mloop.core.columns import Column
from mloop.core.records import BadRecord, Records

_PACKED = "compressed with {}, which MLoop knows by a name that ends in {}. Rename it, or decompress it"
_FORMAT = "{} file. Use --input-format {}"
_SIGNATURES = {
    rb"PK\x03\x04": "a zip archive. Give it a name that ends in .zip, or save an .xlsx sheet as CSV",
    rb"[^\n]{100}[ 0-7]{6}.{151}ustar[\0 ]": "a tar archive. Give it a name that ends in .tar, or .tar.gz",
    rb"\xd0\xcf\x11\xe0\xa1\xb1": "an Office file, such as an .xls workbook. Save the sheet as CSV",
    rb"7z\xbc\xaf|Rar!\x1a\x07": "a 7z or RAR archive. Unpack it",
    rb"PAR1\x15": _FORMAT.format("a Parquet", "parquet"),
    rb"Obj\x01.[\0-\x1f]": _FORMAT.format("an Avro", "avro"),
    rb"SEQ\x06": _FORMAT.format("a Hadoop sequence", "sequencefile"),
    rb"ORC[\0-\x08\x0b\x11]|ARROW1\0|SQLite format 3\0": "a binary table. Convert it to Parquet",
    rb"\x1f\x8b": _PACKED.format("gzip", ".gz"),
    rb"BZh[1-9](1AY&SY|\x17rE8P)": _PACKED.format("bzip2", ".bz2"),
    rb"\xfd7zXZ": _PACKED.format("xz", ".xz"),
    rb"\x28\xb5\x2f\xfd|[P-_]\*M\x18": _PACKED.format("zstd", ".zst"),
    rb"\x04\x22\x4d\x18": _PACKED.format("lz4", ".lz4"),
    rb"\xff\x06\0\0sNaPpY": _PACKED.format("snappy", ".snappy"),
    rb"x[\x01\x9c].{0,200}?[\0-\x08]": _PACKED.format("deflate", ".deflate"),
    rb"\x89LZO|\x1f\x9d": "compressed with a codec that MLoop cannot read. Decompress it",
}
SIGNATURE_BYTES = 512


@cache
def _any_signature() -> re.Pattern[bytes]:
    """One pattern, since a job may open millions of small files."""
    return re.compile(b"|".join(b"(?P<_%d>%s)" % item for item in enumerate(_SIGNATURES)), re.DOTALL)


def not_text(start: bytes) -> str | None:
    """Say what a file is instead, if its first bytes show that it is not text in any encoding."""
    match = _any_signature().match(start)
    return f"the file is {list(_SIGNATURES.values())[int(str(match.lastgroup)[1:])]}" if match else None


def misread(start: bytes) -> str | None:
    """Say what a file is instead, if its first bytes show that it is not text with ASCII's line ends."""
    if cause := not_text(start):
        return cause
    if start[:1] not in b"\0\xfe\xff":
        return None
    # UTF-32's mark begins with UTF-16's.
    for name in ("utf-32", "utf-16"):
        if start.startswith(("\ufeff".encode(f"{name}-le"), "\ufeff".encode(f"{name}-be"))):
            return f"the file starts with the byte order mark of {name.upper()}. Use --encoding {name}"
    return None


class Encoding(NamedTuple):
    name: str = "utf-8"
    errors: str = "strict"

    @staticmethod
    def named(name: str, errors: str) -> "Encoding":
        try:
            "\n".encode(name)
            codecs.lookup_error(errors)
        except LookupError as error:
            raise Refused(f"--encoding {name} --encoding-errors {errors}: {error}") from None
        if errors in ("xmlcharrefreplace", "namereplace"):
            raise Refused(f"--encoding-errors {errors} is a policy for writing text, not for reading it")
        # A byte order mark is dropped anyway.
        return Encoding(codecs.lookup(name).name.removesuffix("-sig"), errors)

    @property
    def is_wide(self) -> bool:
        """Say whether bytes mean nothing on their own, not even line ends, as in UTF-16."""
        return "\r\n".encode(self.name) != b"\r\n" or self.name.startswith(("iso2022", "utf-7", "hz"))

    def is_utf8(self, data: Any) -> bool:
        """Say whether some bytes are already the UTF-8 of their text, so that Arrow can use them."""
        if self.name != "utf-8":
            return False
        buffer = pa.py_buffer(data)
        try:
            columns.from_buffers(columns.STR, np.array([0, buffer.size]), buffer).validate(full=True)
        except pa.ArrowInvalid:
            return False
        return True

    def misfit(self, start: bytes) -> str | None:
        """Say why a file with these first bytes is not text in this encoding, whatever the error policy."""
        if self.is_wide:
            return not_text(start)
        if start.startswith(codecs.BOM_UTF8) and self.name not in ("utf-8", "ascii"):
            return f"the file starts with the byte order mark of UTF-8. Leave out --encoding {self.name}"
        return misread(start)

    def explain(self, error: UnicodeError, offset: int) -> str:
        start = error.object if isinstance(error, UnicodeDecodeError) and error.start == offset else b""
        if not self.is_wide and (cause := misread(start)):
            return cause
        reason = getattr(error, "reason", error)
        return (
            f"the text at byte {offset} is not valid {self.name} ({reason}). Name the file's encoding with "
            "--encoding, such as cp1252 or utf-16, or continue with --encoding-errors replace"
        )

    def decode_rows(self, rows: Column, records: Records, start: Callable[[int], int]) -> list[str]:
        """Decode bytes of each of the `records`. `start` gives a row's offset, for an error."""
        found: list[str] = []
        try:
            for row in columns.to_python(rows):
                found.append(row.decode(self.name, self.errors))
        except UnicodeDecodeError as error:
            message = self.explain(error, start(len(found)) + error.start)
            raise BadRecord(message, records, len(found)) from None
        return found

    def decode_column(self, rows: Column, records: Records, start: Callable[[int], int]) -> Column:
        """Return what `decode_rows` does as a column."""
        if self.name == "utf-8":
            with suppress(pa.ArrowInvalid):  # Python names the byte, or applies the error policy.
                (texts := rows.view(columns.STR)).validate(full=True)
                return texts
        return columns.from_frozen(self.decode_rows(rows, records, start))

    def transcode(self, stream: BinaryIO, path: str) -> Iterator[bytes]:
        """Yield a stream's text as UTF-8."""
        decoder = codecs.getincrementaldecoder(self.name)(self.errors)
        offset = 0
        while True:
            data = stream.read(1 << 16)
            held = len(decoder.getstate()[0])
            try:
                yield decoder.decode(data, final=not data).encode(errors="surrogatepass")
            except UnicodeError as error:
                start = offset - held + getattr(error, "start", 0)
                raise TaskError(self.explain(error, start), place=path) from None
            if not data:
                return
            offset += len(data)

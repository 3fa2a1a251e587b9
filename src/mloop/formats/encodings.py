"""How the bytes of text inputs are decoded."""

import codecs
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa

from mloop.base.errors import Refused, TaskError
from mloop.core import columns

_PACKED = "compressed with {}, which MLoop knows by a name that ends in {}. Rename it, or decompress it"
_SIGNATURES = {
    b"PK\3\4": "a zip archive, such as an .xlsx workbook. Unpack it, or save the sheet as CSV",
    b"PAR1\x15": "a Parquet file. Use --input-format parquet",
    b"\x1f\x8b": _PACKED.format("gzip", ".gz"),
    b"BZh91AY&SY": _PACKED.format("bzip2", ".bz2"),
    b"\xfd7zXZ": _PACKED.format("xz", ".xz"),
    b"\x28\xb5\x2f\xfd": _PACKED.format("zstd", ".zst"),
}


def misread(start: bytes) -> str | None:
    """Say what a file is instead, if its first bytes show that it is not text with ASCII's line ends."""
    for signature, cause in _SIGNATURES.items():
        if start.startswith(signature):
            return f"the file is {cause}"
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

    def explain(self, error: UnicodeError, offset: int) -> str:
        start = error.object if isinstance(error, UnicodeDecodeError) and error.start == offset else b""
        if not self.is_wide and (cause := misread(start)):
            return cause
        reason = getattr(error, "reason", error)
        return (
            f"the text at byte {offset} is not valid {self.name} ({reason}). Name the file's encoding with "
            "--encoding, such as cp1252 or utf-16, or go on with --encoding-errors replace"
        )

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

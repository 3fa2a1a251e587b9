"""How the bytes of text inputs are decoded."""

import codecs
import io
from typing import Any, BinaryIO, NamedTuple

from mloop.errors import Refused, TaskError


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
        # A byte order mark is dropped anyway.
        return Encoding(codecs.lookup(name).name.removesuffix("-sig"), errors)

    @property
    def is_wide(self) -> bool:
        """Say whether line ends are not the ASCII bytes, as in UTF-16."""
        return "\r\n".encode(self.name) != b"\r\n"

    def explain(self, error: UnicodeError, offset: int) -> str:
        reason = getattr(error, "reason", error)
        return (
            f"the text at byte {offset} is not valid {self.name} ({reason}). Name the file's encoding with "
            "--encoding, such as cp1252 or utf-16, or go on with --encoding-errors replace"
        )


class Transcoding(io.RawIOBase):
    """Reads a stream in a wide encoding as UTF-8."""

    def __init__(self, stream: BinaryIO, encoding: Encoding, path: str) -> None:
        self._stream = stream
        self._encoding = encoding
        self._path = path
        self._decoder = codecs.getincrementaldecoder(encoding.name)(encoding.errors)
        self._offset = 0
        self._ready = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (count := self._ready.readinto(buffer)):
            data = self._stream.read(1 << 16)
            held = len(self._decoder.getstate()[0])
            try:
                text = self._decoder.decode(data, final=not data)
            except UnicodeError as error:
                offset = self._offset - held + getattr(error, "start", 0)
                raise TaskError(self._encoding.explain(error, offset), place=self._path) from None
            if not data and not text:
                break
            self._offset += len(data)
            self._ready = io.BytesIO(text.encode(errors="surrogatepass"))
        return count

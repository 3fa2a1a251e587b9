"""Protocols turn a line of bytes into a key and a value with `read`, and back with `write`."""

import ast
import importlib
import json
import pickle
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

Pair = tuple[Any, Any]


def to_unicode(text: str | bytes) -> str:
    """Decode as mrjob's text protocols are documented to: as UTF-8 or, failing that, as Latin-1."""
    if isinstance(text, str):
        return text
    try:
        return str(text, "utf-8")
    except UnicodeDecodeError:
        return text.decode("latin-1")


def to_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the lines in some chunks, each with its LF. An empty chunk ends a file, and so a line."""
    rest = b""
    for chunk in chain(chunks, [b""]):
        *lines, rest = (rest + chunk).split(b"\n")
        yield from (line + b"\n" for line in lines)
        if rest and not chunk:
            yield rest
            rest = b""


class _Encoding:
    """Turns one object into bytes that hold no tab and no line end. A subclass may override these."""

    def _dumps(self, value: Any) -> bytes:
        raise NotImplementedError

    def _loads(self, value: bytes) -> Any:
        raise NotImplementedError


class _KeyCachingProtocol(_Encoding):
    """Has mrjob's name, since jobs derive their own protocols from it."""

    # One key gives one object, so that even objects without `__eq__` form groups.
    _recent: tuple[bytes | None, Any] = (None, None)

    def read(self, line: bytes) -> Pair:
        key, tab, value = line.partition(b"\t")
        if not tab:
            raise ValueError(f"{type(self).__name__} needs a tab between key and value, in {line[:80]!r}")
        if key != self._recent[0]:
            self._recent = key, self._loads(key)
        return self._recent[1], self._loads(value)

    def write(self, key: Any, value: Any) -> bytes:
        return b"%b\t%b" % (self._dumps(key), self._dumps(value))


class _ValueOnly(_Encoding):
    def read(self, line: bytes) -> Pair:
        return None, self._loads(line)

    def write(self, key: Any, value: Any) -> bytes:
        return self._dumps(value)


class _Json(_Encoding):
    def _dumps(self, value: Any) -> bytes:
        return json.dumps(value).encode()

    def _loads(self, value: bytes) -> Any:
        return json.loads(value.decode())


class _OtherJson(_Encoding):
    _library: str

    def _dumps(self, value: Any) -> bytes:
        return str(importlib.import_module(self._library).dumps(value)).encode()

    def _loads(self, value: bytes) -> Any:
        return importlib.import_module(self._library).loads(value)


class _Repr(_Encoding):
    def _dumps(self, value: Any) -> bytes:
        return repr(value).encode()

    def _loads(self, value: bytes) -> Any:
        return ast.literal_eval(value.decode())


class Pickling(_Encoding):
    """Base of the protocols that must never read a job's input, since a pickle can run any code."""

    def _dumps(self, value: Any) -> bytes:
        return str(pickle.dumps(value), "latin-1").encode("unicode-escape")

    def _loads(self, value: bytes) -> Any:
        return pickle.loads(bytes(value.decode("unicode-escape"), "latin-1"))


class JSONProtocol(_Json, _KeyCachingProtocol):
    """Key and value as JSON, with a tab between. Tuples return as lists."""


class JSONValueProtocol(_Json, _ValueOnly):
    """The value as JSON. The key is dropped, and reads as None."""


class SimpleJSONProtocol(_OtherJson, _KeyCachingProtocol):
    _library = "simplejson"


class SimpleJSONValueProtocol(_OtherJson, _ValueOnly):
    _library = "simplejson"


class RapidJSONProtocol(_OtherJson, _KeyCachingProtocol):
    _library = "rapidjson"


class RapidJSONValueProtocol(_OtherJson, _ValueOnly):
    _library = "rapidjson"


class UltraJSONProtocol(_OtherJson, _KeyCachingProtocol):
    _library = "ujson"


class UltraJSONValueProtocol(_OtherJson, _ValueOnly):
    _library = "ujson"


class ReprProtocol(_Repr, _KeyCachingProtocol):
    """Key and value as Python literals."""


class ReprValueProtocol(_Repr, _ValueOnly):
    """The value as a Python literal."""


class PickleProtocol(Pickling, _KeyCachingProtocol):
    """Key and value as escaped pickles."""


class PickleValueProtocol(Pickling, _ValueOnly):
    """The value as an escaped pickle."""


class BytesProtocol:
    """The bytes before the first tab, and those after it or None."""

    def read(self, line: bytes) -> Pair:
        key, tab, value = line.partition(b"\t")
        return key, value if tab else None

    def write(self, key: Any, value: Any) -> bytes:
        return b"\t".join([side for side in (key, value) if side is not None])


class BytesValueProtocol:
    """The whole line as the value."""

    def read(self, line: bytes) -> Pair:
        return None, line

    def write(self, key: Any, value: bytes) -> bytes:
        return value


class TextProtocol:
    """Like `BytesProtocol`, as UTF-8 text. A line that is not UTF-8 is read as Latin-1."""

    def read(self, line: bytes) -> Pair:
        key, tab, value = to_unicode(line).partition("\t")
        return key, value if tab else None

    def write(self, key: Any, value: Any) -> bytes:
        return "\t".join([side for side in (key, value) if side is not None]).encode()


class TextValueProtocol:
    """Like `BytesValueProtocol`, as UTF-8 text. A line that is not UTF-8 is read as Latin-1."""

    def read(self, line: bytes) -> Pair:
        return None, to_unicode(line)

    def write(self, key: Any, value: str) -> bytes:
        return value.encode()


StandardJSONProtocol = JSONProtocol
StandardJSONValueProtocol = JSONValueProtocol
RawProtocol = TextProtocol
RawValueProtocol = TextValueProtocol

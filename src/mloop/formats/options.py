"""Formats with their options, as users name them: `mloop.Csv(header=False)`, or `csv` and NAME=VALUE texts.

This module is light to import, and knows nothing of the readers and writers that the options are for.
"""

import codecs
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Literal, Self, TypeVar

from mloop.base.errors import Refused

T = TypeVar("T")
Side = Literal["input", "output"]

_INPUT: tuple[Side, ...] = ("input",)
_OUTPUT: tuple[Side, ...] = ("output",)
_BOTH = _INPUT + _OUTPUT
_SWITCHES = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def _switch(given: Any) -> bool:
    if (text := str(given).lower()) not in _SWITCHES:
        raise ValueError("it must be true or false")
    return _SWITCHES[text]


def _count(given: Any) -> int:
    if not str(given).isdecimal():
        raise ValueError("it must be a whole number, 0 or more")
    return int(given) if isinstance(given, str) else operator.index(given)


def _text(given: Any) -> str:
    if not isinstance(given, str) or not given:
        raise ValueError("it must be a text that is not empty")
    return given


def _character(given: Any) -> str:
    if not isinstance(given, str) or len(given) != 1 or not given.isascii() or given in "\r\n\0":
        raise ValueError("it must be one ASCII character, such as ; or \\t")
    return given


def _names(given: Any) -> tuple[str, ...]:
    names = tuple(map(str.strip, given.split(",")) if isinstance(given, str) else given)
    if not names or not all(isinstance(name, str) and name for name in names):
        raise ValueError("it must be one or more names of columns")
    if len(set(names)) < len(names):
        raise ValueError("it names a column twice")
    return names


def _header(given: Any) -> bool | tuple[str, ...]:
    return _switch(given) if str(given).lower() in _SWITCHES else _names(given)


def _quote(given: Any) -> str:
    return "auto" if given == "auto" else _character(given)


def _delimiter(given: Any) -> str | bytes:
    return given if isinstance(given, bytes) and given else _text(given)


def _same(given: Any) -> Any:
    return given


def _unescaped(text: str) -> str:
    r"""Shells make tabs and line ends hard to type, so they may be written as \t and \n."""
    return (
        text if text == "\\" else codecs.decode(text.encode("latin-1", "backslashreplace"), "unicode_escape")
    )


def _option(sides: tuple[Side, ...], default: T, parse: Callable[[Any], Any], escapes: bool = False) -> T:
    return field(default=default, metadata={"sides": sides, "parse": parse, "escapes": escapes})


@dataclass(frozen=True, kw_only=True, repr=False)
class Format:
    name: ClassVar[str]
    sides: ClassVar[tuple[Side, ...]] = _BOTH

    members: str | None = _option(_INPUT, None, _text)
    """A pattern, such as `*.csv`, for the members of an archive that are read."""
    compress: str | None = _option(_OUTPUT, None, _text)

    def __post_init__(self) -> None:
        for option in fields(self):
            if (value := getattr(self, option.name)) is None:
                continue
            try:
                object.__setattr__(self, option.name, option.metadata["parse"](value))
            except (ValueError, TypeError) as error:
                raise Refused(f"the {self.name} option {option.name} cannot be {value!r}: {error}") from None

    @property
    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = ((option, getattr(self, option.name)) for option in fields(self))
        return {o.name: v for o, v in values if type(v) is not type(o.default) or v != o.default}

    def __repr__(self) -> str:
        return f"mloop.{type(self).__name__}({', '.join(f'{n}={v!r}' for n, v in self.given.items())})"

    def updated(self, side: Side, more: Mapping[str, Any]) -> Self:
        """Return this with `more` options, which may be texts. Refuse any that is not for this side."""
        options = {option.name: option for option in fields(self) if side in option.metadata["sides"]}
        for name in (*self.given, *more):
            if name not in options:
                choices = f"choose from {', '.join(options)}" if options else "it has none"
                raise Refused(f"{self.name} {side} has no option {name!r}; {choices}")
        values = dict(more)
        for name, value in more.items():
            if name in ("header", "quote") and str(value).lower() in ("", "none"):
                values[name] = False if name == "header" and value is not None else None
            elif isinstance(value, str) and options[name].metadata["escapes"]:
                try:
                    values[name] = _unescaped(value)
                except UnicodeError as error:
                    raise Refused(f"the {self.name} option {name} cannot be {value!r}: {error}") from None
        return replace(self, **values)


@dataclass(frozen=True, kw_only=True, repr=False)
class Text(Format):
    """Lines of text, or the pieces of text between one `delimiter` and the next."""

    name = "text"
    delimiter: str | bytes | None = _option(_INPUT, None, _delimiter, escapes=True)
    """As `bytes`, it is matched exactly, as in Hadoop."""


class KeyValue(Text):
    """Like `Text`, with each record cut at its first tab."""

    name = "keyvalue"
    sides = _INPUT


@dataclass(frozen=True, kw_only=True, repr=False)
class Table(Format):
    """A format whose records are rows with named columns."""

    hive: bool = _option(_INPUT, True, _switch)
    """Folders such as `day=1` give a column."""
    schema: Any = _option(_OUTPUT, None, _same)  # noqa: RUF009
    partition_by: Sequence[str] | None = _option(_OUTPUT, None, _names)
    key_names: Sequence[str] | None = _option(_OUTPUT, None, _names)
    """The names of the key's columns, in place of `key`, or of `key_1`, `key_2` and so on."""
    value_names: Sequence[str] | None = _option(_OUTPUT, None, _names)


class Jsonl(Table):
    """One JSON value on each line."""

    name = "jsonl"


@dataclass(frozen=True, kw_only=True, repr=False)
class Csv(Table):
    """Rows of delimited text. `header` is True, False or the names for a file that has no header."""

    name = "csv"
    delimiter: str | None = _option(_BOTH, None, _character, escapes=True)
    header: bool | Sequence[str] | None = _option(_BOTH, None, _header)
    quote: str | None = _option(_INPUT, "auto", _quote)
    """`auto` is the double quote, with an error if the file seems to have no quoting."""
    escape: str | None = _option(_INPUT, None, _character, escapes=True)
    skip: int = _option(_INPUT, 0, _count)
    comment: str | None = _option(_INPUT, None, _text)
    spreadsheet: bool = _option(_OUTPUT, False, _switch)


@dataclass(frozen=True, kw_only=True, repr=False)
class Parquet(Table):
    """Parquet files. `filter` is a condition such as `"year >= 2020"`, or a pyarrow expression."""

    name = "parquet"
    columns: Sequence[str] | None = _option(_INPUT, None, _names)
    filter: Any = _option(_INPUT, None, _same)  # noqa: RUF009


class Avro(Table):
    """Avro container files."""

    name = "avro"


class SequenceFile(Format):
    """Hadoop's files of Writable keys and values."""

    name = "sequencefile"
    sides = _INPUT


class Whole(Format):
    """Each file's bytes as one record."""

    name = "whole"
    sides = _INPUT


_FORMATS = (Text, KeyValue, Jsonl, Csv, Parquet, Avro, SequenceFile, Whole)


def settle(format: Any, side: Side, more: Mapping[str, Any]) -> Any:
    """Return the `Format` for a name, a class or an instance, with `more` options from the command line.

    None is text. A user's function or a language's own stage takes no options, and is returned as it is.
    """
    known = {kind.name: kind for kind in _FORMATS if side in kind.sides}
    if isinstance(format, type) and issubclass(format, Format):
        format = format()
    name = "text" if format is None else format.name if isinstance(format, Format) else format
    if not isinstance(name, str):
        if more:
            own = "reader" if side == "input" else "writer"
            raise Refused(f"--{side}-option {next(iter(more))} does not apply to a job with its own {own}")
        return format
    if name not in known:
        raise Refused(f"there is no {side} format {name!r}; choose from {', '.join(known)}")
    return (format if isinstance(format, Format) else known[name]()).updated(side, more)

"""A writer's `schema` option, in the forms that users give it."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from mloop.base.errors import Refused
from mloop.formats.kept_types import storable

_ALIASES = {"int": "int64", "float": "float64", "bytes": "binary", "text": "string", "date": "date32"}
_ALIASES |= {"datetime": "timestamp[us]", "time": "time64[us]", "timedelta": "duration[us]"}
_ALIASES |= {"timestamp": "timestamp[us]", "decimal": "decimal(38, 18)"}


def _pieces(text: str) -> Iterator[str]:
    """Cut at the commas that are outside all brackets."""
    depth = start = 0
    for at, character in enumerate(text):
        depth += (character in "([<") - (character in ")]>")
        if character == "," and not depth:
            yield text[start:at]
            start = at + 1
    yield text[start:]


def _fields(text: str) -> list[tuple[str, pa.DataType]]:
    found = []
    for piece in _pieces(text):
        name, colon, kind = piece.partition(":")
        if not colon or not name.strip():
            raise ValueError(f"{piece.strip()!r} must be NAME:TYPE")
        found.append((name.strip(), _type(kind)))
    return found


def _type(given: Any) -> Any:
    if isinstance(given, pa.DataType):
        return given
    if not isinstance(given, str | type):
        raise ValueError(f"{given!r} is not a type")
    text = given.strip() if isinstance(given, str) else given.__name__.lower()
    text = _ALIASES.get(text, text)
    if text == "uuid":
        return pa.uuid()
    if match := re.fullmatch(r"decimal(?:128)?\((\d+), *(\d+)\)", text):
        return pa.decimal128(int(match[1]), int(match[2]))
    if match := re.fullmatch(r"timestamp\[(s|ms|us|ns), *(?:tz=)?(.+)\]", text):
        unit: Any = match[1]
        return pa.timestamp(unit, match[2])
    if match := re.fullmatch(r"(list|map|struct)<(.+)>", text):
        if match[1] == "struct":
            return pa.struct(_fields(match[2]))
        inner = list(map(_type, _pieces(match[2])))
        if len(inner) == (1 if match[1] == "list" else 2):
            return pa.list_(*inner) if match[1] == "list" else pa.map_(*inner)
    try:
        return pa.type_for_alias(text)  # type: ignore[call-overload]
    except ValueError:
        raise ValueError(f"there is no type {text!r}; try string, int64, float64, bool or date") from None


def parse_schema(given: Any) -> pa.Schema:
    """Take an Arrow schema, a dict or pairs of names and types, or a text such as `id:int64,tag:string`."""
    try:
        if isinstance(given, str):
            schema = pa.schema(_fields(given))
        elif hasattr(given, "__arrow_c_schema__"):
            schema = pa.schema(given)
        else:
            pairs = given.items() if isinstance(given, Mapping) else given
            schema = pa.schema([f if isinstance(f, pa.Field) else pa.field(f[0], _type(f[1])) for f in pairs])
        if not schema.names or len(set(schema.names)) < len(schema):
            raise ValueError("it must name one or more columns, each once")
    except (ValueError, TypeError, LookupError) as error:
        raise Refused(f"the schema cannot be {given!r:.200}: {error}") from None
    for number, field in enumerate(schema):
        if "dictionary" in str(field.type):
            schema = schema.set(number, field.with_type(storable(field.type)))
    return schema

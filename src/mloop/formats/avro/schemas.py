"""Avro's types and Arrow's, each as the other."""

import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

_PRIMITIVES: dict[str, pa.DataType] = {
    "null": pa.null(),
    "boolean": pa.bool_(),
    "int": pa.int32(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "bytes": pa.binary(),
    "string": pa.string(),
}
_LOGICAL: dict[tuple[str, str], pa.DataType] = {
    ("int", "date"): pa.date32(),
    ("int", "time-millis"): pa.time32("ms"),
    ("long", "time-micros"): pa.time64("us"),
    ("long", "timestamp-millis"): pa.timestamp("ms", "UTC"),
    ("long", "timestamp-micros"): pa.timestamp("us", "UTC"),
    ("long", "local-timestamp-millis"): pa.timestamp("ms"),
    ("long", "local-timestamp-micros"): pa.timestamp("us"),
    ("string", "uuid"): pa.uuid(),
}
_ALIKE: dict[pa.DataType, pa.DataType] = {
    pa.large_string(): pa.string(),
    pa.large_binary(): pa.binary(),
    pa.float16(): pa.float32(),
    pa.date64(): pa.date32(),
    pa.time32("s"): pa.time32("ms"),
    pa.time64("ns"): pa.time64("us"),
}


def to_arrow(schema: Any, named: dict[str, Any]) -> Any:
    """Return the Arrow type, or None if the values must tell, as in a union. `named` gathers definitions."""
    if isinstance(schema, list):
        choices = [to_arrow(choice, named) for choice in schema if choice != "null"]
        return choices[0] if len(choices) == 1 else None
    if isinstance(schema, str):
        return _PRIMITIVES.get(schema) or named.get(schema.rpartition(".")[2])
    kind, logical = schema["type"], schema.get("logicalType")
    found: Any
    if logical == "decimal":
        digits = schema["precision"]
        found = (pa.decimal128 if digits <= 38 else pa.decimal256)(digits, schema.get("scale", 0))
    elif kind == "record":
        fields = fields_of(schema, named)
        found = None if any(field is None for field in fields.values()) else pa.struct(fields)
    elif kind in ("array", "map"):
        inner = to_arrow(schema["items" if kind == "array" else "values"], named)
        found = None if inner is None else pa.list_(inner) if kind == "array" else pa.map_(pa.string(), inner)
    elif kind in ("enum", "fixed"):
        found = pa.string() if kind == "enum" else pa.binary(schema["size"])
    else:
        found = _LOGICAL.get((str(kind), logical)) or to_arrow(kind, named)
    if "name" in schema:
        named[schema["name"].rpartition(".")[2]] = found
    return found


def fields_of(schema: Any, named: dict[str, Any]) -> dict[str, Any]:
    """Return the types of a file's columns. What is not a record is the one column `value`."""
    if not isinstance(schema, dict) or schema["type"] != "record":
        return {"value": to_arrow(schema, named)}
    return {field["name"]: to_arrow(field["type"], named) for field in schema["fields"]}


def check_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise TypeError(
            f"a name in Avro has letters, digits and _, and no digit first, unlike {name!r}"
            + ". Yield a dict or a list in place of a tuple" * name.isdecimal()
        )
    return name


def _single(kind: Any, numbers: Iterator[int]) -> Any:
    types = pa.types
    if types.is_struct(kind):
        name = f"Record{next(numbers)}"
        fields = [{"name": check_name(field.name), "type": from_arrow(field, numbers)} for field in kind]
        return {"type": "record", "name": name, "fields": fields}
    if types.is_map(kind) and _single(kind.key_type, numbers) == "string":
        return {"type": "map", "values": from_arrow(kind.item_field, numbers)}
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        return {"type": "array", "items": from_arrow(kind.value_field, numbers)}
    if types.is_decimal(kind) and 0 <= kind.scale <= kind.precision:
        return {"type": "bytes", "logicalType": "decimal", "precision": kind.precision, "scale": kind.scale}
    if types.is_integer(kind):
        return "int" if kind.bit_width < 32 or kind == pa.int32() else "long"
    if types.is_timestamp(kind):
        kind = pa.timestamp("ms" if kind.unit in ("s", "ms") else "us", "UTC" if kind.tz else None)
    elif isinstance(kind, pa.JsonType):
        kind = pa.string()
    elif types.is_fixed_size_binary(kind):
        kind = pa.binary()
    kind = _ALIKE.get(kind, kind)
    for (base, logical), known in _LOGICAL.items():
        if kind == known:
            return {"type": base, "logicalType": logical}
    for base, known in _PRIMITIVES.items():
        if kind == known:
            return base
    raise TypeError(f"Avro has no type for {kind}")


def from_arrow(field: "pa.Field[Any]", numbers: Iterator[int]) -> Any:
    """Return a field's Avro type, with its records named by `numbers`. Raises `TypeError` if it has none."""
    found = _single(field.type, numbers)
    return ["null", found] if field.nullable and found != "null" else found

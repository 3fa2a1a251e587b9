"""Avro's types and Arrow's, each as the other."""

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

"""The functions of `plain`, and `jobconf_from_env`, as entries in the compiler's table."""

import json
from typing import Any

from mloop.compat.mrjob import plain
from mloop.compat.mrjob.compat import jobconf_from_env
from mloop.compiler import types
from mloop.compiler.coder import EFFECTS, Coder
from mloop.compiler.expressions import concatenate
from mloop.compiler.operations import lists, records
from mloop.compiler.operations.comparing import check_not_nan
from mloop.compiler.operations.documents import JSON, opened
from mloop.compiler.operations.surroundings import setting
from mloop.compiler.table import Single, Str, operation
from mloop.compiler.text.json import FLOAT, INT, STRING
from mloop.compiler.values import NONE, Value, text
from mloop.core import layouts

EFFECTS.update([plain.as_sent, plain.as_read, jobconf_from_env])


def _is_plain(kind: types.Type, depth: int) -> bool:
    if isinstance(kind, types.Union):
        return all(_is_plain(each, depth) for each in kind.variants)
    if isinstance(kind, types.TupleOf) and 0 < len(kind.items) <= plain.MOST_FIELDS:
        parts = kind.items
    elif isinstance(kind, types.ListOf) and kind.python is list:
        parts = (kind.item.type,)
    elif isinstance(kind, types.Record) and layouts.can_name_fields(kind.names):
        plain.RECORDS.add(kind.names)
        parts = tuple(cell.type for cell in kind.fields)
    else:
        return kind in (types.NONE, types.BOOL, types.INT, types.FLOAT, types.STR)
    return depth < plain.MOST_DEPTH and all(_is_plain(part, depth + 1) for part in parts)


def _parts(c: Coder, value: Value) -> list[Value]:
    if isinstance(value.type, types.Record):
        return [records.field(c, value, index) for index in range(len(value.type.names))]
    return list(value.items) if isinstance(value.type, types.TupleOf) else []


def _check_floats(c: Coder, value: Value) -> None:
    def check(part: Value) -> None:
        c.split(part, lambda single: _check_floats(c, single))

    check_not_nan(c, value)
    for part in _parts(c, value):
        check(part)
    if isinstance(value.type, types.ListOf):
        c.each(value, check)


def _as_json(c: Coder, value: Value) -> Value:
    return text(types.BYTES, *c.apply(concatenate, c.constant("\t"), c.apply(json.dumps, value)).span)


@operation(plain.as_sent)
def sent(c: Coder, value: Single) -> Value:
    if value.type is JSON:
        return c.split(
            opened(c, value, (INT, STRING, FLOAT), lambda: _as_json(c, value)),
            lambda single: single if single.type is types.BYTES else sent(c, single),
        )
    if not _is_plain(value.type, 0):
        return _as_json(c, value)
    _check_floats(c, value)
    return value


@operation(plain.as_read)
def read(c: Coder, value: Single) -> Any:
    if value.type is types.BYTES:
        return c.apply(json.loads, Value(types.STR, value.words))
    if isinstance(value.type, types.ListOf):
        return lists.gathered(c, value, lambda item: c.apply(plain.as_read, item))
    parts = [c.apply(plain.as_read, part) for part in _parts(c, value)]
    if isinstance(value.type, types.Record):
        return records.new_record(c, value.type.names, parts)
    return lists.display(c, *parts) if isinstance(value.type, types.TupleOf) else value


@operation(jobconf_from_env, keywords=["variable", "default"])
def job_property(c: Coder, variable: Str, default: Value = NONE) -> Value:
    return default if (found := setting(c, jobconf_from_env, variable)) is NONE else found

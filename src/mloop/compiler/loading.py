"""Writing the code that makes a call's arguments from a feed."""

import json
from collections.abc import Callable

from mloop.compiler import temporal, types, values
from mloop.compiler.coder import COLUMNS, Coder, Cursor
from mloop.compiler.feeds import Form
from mloop.compiler.flow import Join
from mloop.compiler.operations import lists
from mloop.compiler.operations.records import new_record
from mloop.compiler.operations.tables import unpickled
from mloop.compiler.text import csv, padding
from mloop.compiler.text.strings import is_ascii
from mloop.compiler.values import NONE, Value, boolean, integer, real, tuple_of
from mloop.native import ir
from mloop.native.ir import Word
from mloop.native.primitives import i64, u8
from mloop.native.routines import native


def load(c: Coder, form: Form, row: Word) -> Value:
    return _LOADERS[form.kind](c, form, row)


def _slot(c: Coder, form: Form, index: int = 0) -> Word:
    return c.f.fixed(COLUMNS, 8 * (form.slot + index))


def _word(c: Coder, form: Form, row: Word, kind: str = ir.INT, later: int = 0) -> Word:
    f = c.f
    return f.load(f.binary("+", _slot(c, form), f.binary("<<", f.binary("+", row, later), 3)), kind)


def _byte(c: Coder, form: Form, row: Word) -> Word:
    return u8.read(c.f, c.f.binary("+", _slot(c, form), row))


def _text(c: Coder, form: Form, row: Word) -> Value:
    f, start = c.f, _word(c, form, row)
    size = f.binary("-", _word(c, form, row, later=1), start)
    kind = types.BYTES if form.kind == "bytes" else types.STR
    return values.text(kind, f.binary("+", _slot(c, form, 1), start), size, f.truth(_slot(c, form, 2)))


@native(inline=True)
def _trimmed(start: int, size: int, all_ascii: bool) -> tuple[int, int, bool]:
    if size > 0 and u8[start + size - 1] == ord("\n"):
        size -= 1
    if size > 0 and u8[start + size - 1] == ord("\r"):
        size -= 1
    return start, size, all_ascii or is_ascii(start, size)


def _line(c: Coder, form: Form, row: Word) -> Value:
    return Value(types.STR, c.run(_trimmed, *_text(c, form, row).words))


def _temporal(c: Coder, form: Form, row: Word) -> Value:
    f, layout = c.f, form.detail
    if layout.kind is temporal.DATE:
        count = f.cast("sext", f.load(f.binary("+", _slot(c, form), f.binary("<<", row, 2)), "i32"), ir.INT)
    else:
        count = _word(c, form, row)
    least, greatest = layout.bounds
    c.require(f.binary("&", f.compare(">=", count, least), f.compare("<=", count, greatest)))
    moment = f.binary("+", f.binary("*", count, layout.unit), layout.origin)
    return Value(layout.kind, [moment, *([0] if layout.kind is temporal.AWARE else [])])


def _decimal(c: Coder, form: Form, row: Word) -> Value:
    f = c.f
    low, high = (_word(c, form, f.binary("<<", row, 1), later=half) for half in (0, 1))
    scale = u8.read(f, f.binary("+", _slot(c, form, 1), row))
    return Value(types.DECIMAL, c.run(padding.from_halves, low, high, scale))


def _side(c: Coder, form: Form, row: Word) -> Value:
    return c.apply(".partition", load(c, form.parts[0], row), c.constant("\t")).items[form.detail]  # type: ignore[no-any-return]


def _fields(c: Coder, names: tuple[str, ...], field: Callable[[int], Value]) -> Value:
    used = [field(index) if c.inference.holds(("used", name)) else None for index, name in enumerate(names)]
    return new_record(c, names, used) if names else c.apply(dict)


def _csv(c: Coder, form: Form, row: Word) -> Value:
    (names, delimiter), line = form.detail, load(c, form.parts[0], row)
    found, count = c.run(csv.fields, *line.span, delimiter)
    c.require(c.f.compare("==", count, len(names)))

    def field(index: int) -> Value:
        span = (i64.read(c.f, c.f.binary("+", found, 16 * index + offset)) for offset in (0, 8))
        return Value(types.STR, [*span, line.words[2]])

    return _fields(c, names, field)


def _list(c: Coder, form: Form, row: Word) -> Value:
    return lists.listed(c, _group(c, form, row))


def _group(c: Coder, form: Form, row: Word) -> Value:
    f, end = c.f, _word(c, form, row, later=1)
    f.set(following := f.variable(ir.INT), _word(c, form, row))

    def pull(done: Join) -> Value:
        c.leave_if(f.compare(">=", index := f.get(following), end), done)
        f.set(following, f.binary("+", index, 1))
        return load(c, form.parts[0], index)

    return Value(Cursor(pull))


_LOADERS: dict[str, Callable[[Coder, Form, Word], Value]] = {
    "none": lambda c, form, row: NONE,
    "int": lambda c, form, row: integer(_word(c, form, row)),
    "float": lambda c, form, row: real(_word(c, form, row, ir.FLOAT)),
    "bool": lambda c, form, row: boolean(c.f.truth(_byte(c, form, row))),
    "temporal": _temporal,
    "decimal": _decimal,
    "str": _text,
    "bytes": _text,
    "line": _line,
    "side": _side,
    "csv": _csv,
    "json": lambda c, form, row: c.apply(json.loads, load(c, form.parts[0], row)),
    "tuple": lambda c, form, row: tuple_of(load(c, part, row) for part in form.parts),
    "dict": lambda c, form, row: _fields(c, form.detail, lambda index: load(c, form.parts[index], row)),
    "list": _list,
    "table": lambda c, form, row: unpickled(c, form.detail, load(c, form.parts[0], row)),
    "group": _group,
    "mixed": lambda c, form, row: c.switch(
        _byte(c, form, row),
        [lambda part=part: load(c, part, row) for part in form.parts],  # type: ignore[misc]
    ),
    "other": lambda c, form, row: c.refuse(form.detail),
}

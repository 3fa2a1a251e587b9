"""Objects of the user's classes that a call makes: plain ones, dataclasses and named tuples.

One is the address of its attributes, each after a word that says whether it is set.
"""

import collections
import dataclasses
import inspect
import operator
from collections.abc import Mapping, Sequence
from functools import partial
from types import FunctionType, MemberDescriptorType
from typing import Annotated, Any

from mloop.compiler import types, values
from mloop.compiler.coder import Callee, Coder, Cursor, Stream, as_sequence
from mloop.compiler.expressions import construct, get_slice, unpack
from mloop.compiler.operations.formatting import AnyName
from mloop.compiler.outside import MISSING, stored_in
from mloop.compiler.table import Outer, Single, Str, operation
from mloop.compiler.types import Instance
from mloop.compiler.values import Value, boolean, offset_of, tuple_of
from mloop.native.primitives import allocate

Object = Annotated[Value, Instance]

_HOOKS = ("__getattribute__", "__getattr__", "__setattr__", "__new__", "__del__", "__class__")
_HARMLESS = {"__doc__", "__class_getitem__", "__new__", "__repr__", "__getnewargs__"}
_UNLIKE = (type(None), bool, int, float, str, bytes)
_MADE_IN_PYTHON, _IMMUTABLE_TYPE = 1 << 9, 1 << 8


def _in_class(c: Coder, made: type, name: str) -> Any:
    return c.outside.read((id(made), name, "in class"), lambda: stored_in(made.__mro__, name))


def _layout(c: Coder, made: type) -> dict[str, types.Cell]:
    found: dict[str, types.Cell] = c.inference.kept(("attributes", made), dict)
    return found


def _new(c: Coder, made: type) -> Value:
    layout = _layout(c, made)
    # Objects of no size would share an address.
    found = Value(Instance(made), [c.run(allocate, max(8, offset_of(layout, None)))])
    for name in layout:
        c.f.store(c.f.binary("+", found.word, offset_of(layout, name)), 0)
    return found


def _put(c: Coder, owner: Value, name: str, value: Value) -> None:
    if name not in (layout := _layout(c, owner.type.python)):
        layout[name], c.inference.changed = c.inference.cell((owner.type.python, name)), True
    layout[name].widen(value.type)
    c.f.store(place := c.f.binary("+", owner.word, offset_of(layout, name)), 1)
    values.store(c.f, value, layout[name].type, place, 8)


def _is_from_collections(function: Any) -> bool:
    return type(function) is FunctionType and function.__code__.co_filename == collections.__file__


def _fields(c: Coder, owner: Value) -> dict[str, Value]:
    return dict(zip(field_names(owner.type) or c.fall_back(), as_tuple(c, owner).items, strict=True))


def _as_dict(c: Coder, owner: Value, given: Sequence[Value], named: Mapping[str, Value]) -> Value:
    c.require(not given and not named)
    return c.apply(dict, **_fields(c, owner))


def _replaced(c: Coder, owner: Value, given: Sequence[Value], named: Mapping[str, Value]) -> Value:
    make = _in_class(c, owner.type.python, "_make")
    c.require(not given and _is_from_collections(getattr(make, "__func__", None)))
    with c.uncaught():
        return c.call(c.constant(owner.type.python), **{**_fields(c, owner), **named})


_OF_NAMED_TUPLES = {"_asdict": _as_dict, "_replace": _replaced}


def _of_class(c: Coder, owner: Value, name: str) -> Value:
    found = _in_class(c, made := owner.type.python, name)
    if found is MISSING or type(found) is MemberDescriptorType:
        c.refuse(f"the attribute {name} of a {made.__name__}")
    if _is_from_collections(found) and found.__name__ in _OF_NAMED_TUPLES:
        return Value(Callee(partial(_OF_NAMED_TUPLES[found.__name__], c, owner)))
    if type(found) is property:
        return c.call(c.constant(found.fget), owner)
    if type(found) is FunctionType or type(found) is classmethod:
        function, first = (
            (found, owner) if type(found) is FunctionType else (found.__func__, c.constant(made))
        )
        return Value(Callee(lambda given, named: c.call(c.constant(function), first, *given, **named)))
    if hasattr(type(found), "__get__") and type(found) is not staticmethod:
        c.refuse(f"the attribute {name} of a {made.__name__}")
    return c.constant(found.__func__ if type(found) is staticmethod else found)


@operation(getattr)
def attribute(c: Coder, owner: Object, name: Str) -> Any:
    if not name.is_known:
        return NotImplemented
    if name.known not in (layout := _layout(c, owner.type.python)):
        return _of_class(c, owner, name.known)
    place, kind = c.f.binary("+", owner.word, offset_of(layout, name.known)), layout[name.known].type
    shared = _in_class(c, owner.type.python, name.known)
    return c.choose(
        c.f.load(place),
        lambda: values.load(c.f, kind, place, 8),
        lambda: (
            c.fall_back() if shared is MISSING or hasattr(type(shared), "__get__") else c.constant(shared)
        ),
    )


def _is_stored(c: Coder, made: type, name: str) -> bool:
    """Say whether setting an attribute only keeps the value."""
    found = _in_class(c, made, name)
    if type(found) is MemberDescriptorType:
        return True
    return bool(made.__dictoffset__) and not hasattr(type(found), "__set__")


@operation(setattr)
def set_attribute(c: Coder, owner: Object, name: Str, value: Value) -> Any:
    made = owner.type.python
    if not name.is_known or _in_class(c, made, "__setattr__") is not object.__setattr__:
        return NotImplemented
    if not _is_stored(c, made, name.known):
        return NotImplemented
    c.changing(owner)
    return _put(c, owner, name.known, value)


def _arguments(c: Coder, function: Any, given: Sequence[Value], named: Mapping[str, Value]) -> dict[str, Any]:
    """Return those that were given to a method that Python has generated."""
    try:
        return dict(inspect.signature(function).bind(None, *given, **named).arguments)
    except TypeError:
        c.refuse("a call with the wrong arguments")


def _fill_dataclass(c: Coder, made: Value, maker: type, given: dict[str, Value]) -> None:
    fields = dataclasses.fields(maker)
    if len(fields) != len(vars(maker)["__dataclass_fields__"]):
        c.refuse("a dataclass with an InitVar or a ClassVar")
    for field in fields:
        if not _is_stored(c, made.type.python, field.name):
            c.refuse(f"the attribute {field.name} of a {made.type.name}")
        if field.name in given:
            _put(c, made, field.name, given[field.name])
        elif field.default_factory is not dataclasses.MISSING:
            _put(c, made, field.name, c.call(c.constant(field.default_factory)))
        elif field.init:
            _put(c, made, field.name, c.constant(field.default))
    if hasattr(maker, "__post_init__"):
        c.call(_of_class(c, made, "__post_init__"))


def _is_generated(function: Any) -> bool:
    return type(function) is FunctionType and function.__code__.co_filename == "<string>"


def field_names(kind: types.Type) -> tuple[str, ...] | None:
    """Return those of a named tuple."""
    is_named = isinstance(kind, Instance) and issubclass(kind.python, tuple)
    return kind.python._fields if is_named else None


def _named_tuple(c: Coder, made: Any, given: Sequence[Value], named: Mapping[str, Value]) -> Any:
    new = getattr(new := _in_class(c, made, "__new__"), "__func__", new)
    if not _is_generated(new) or not hasattr(made, "_fields"):
        return NotImplemented
    maker = next(base for base in reversed(made.__mro__) if "_fields" in vars(base))
    own = {name for base in made.__mro__ if base not in (maker, tuple, object) for name in vars(base)}
    own |= {name for name, value in vars(maker).items() if type(value) is FunctionType}
    # Compiled code would pass over a method that changes how it behaves as a tuple.
    if own & {*dir(tuple), *_HOOKS, *made._fields, "__bool__"} - _HARMLESS:
        return NotImplemented
    found, arguments = _new(c, made), _arguments(c, new, given, named)
    for name in made._fields:
        default = inspect.signature(new).parameters[name].default
        _put(c, found, name, arguments.get(name) or c.constant(default))
    return found


@operation(construct, keywords=AnyName())
def new_object(c: Coder, target: Outer, /, *given: Value, **named: Value) -> Any:
    made = target.known
    found = (_named_tuple if issubclass(made, tuple) else _plain_object)(c, made, given, named)
    return c.refuse(f"{made.__module__}.{made.__qualname__}()") if found is NotImplemented else found


def _plain_object(c: Coder, made: type, given: Sequence[Value], named: Mapping[str, Value]) -> Any:
    if any(
        base.__flags__ & (_MADE_IN_PYTHON | _IMMUTABLE_TYPE) != _MADE_IN_PYTHON for base in made.__mro__[:-1]
    ):
        return NotImplemented
    start = _in_class(c, made, "__init__")
    maker = next(base for base in made.__mro__ if "__init__" in vars(base))
    is_dataclass = _is_generated(start) and "__dataclass_fields__" in vars(maker)
    for name in _HOOKS:
        hook = _in_class(c, made, name)
        is_frozen = is_dataclass and name == "__setattr__" and _is_generated(hook)
        if hook is not vars(object).get(name, MISSING) and not is_frozen:
            return NotImplemented
    found = _new(c, made)
    if is_dataclass:
        _fill_dataclass(c, found, maker, _arguments(c, start, given, named))
    elif maker is not object or given or named:
        result = c.call(_of_class(c, found, "__init__"), *given, **named)
        c.require(result.type is types.NONE)
    return found


def as_tuple(c: Coder, given: Value) -> Value:
    """Return a named tuple as a plain one, and anything else as it is."""
    names = field_names(given.type)
    return given if names is None else tuple_of(attribute(c, given, c.constant(name)) for name in names)


def _enter_tuple_use(key: Any, method: str = "") -> None:
    """Let named tuples have an operation, and other objects if their class has the method."""

    @operation(key)
    def used(c: Coder, given: Object, *others: Value) -> Any:
        if type(_in_class(c, given.type.python, method)) is not FunctionType:
            is_tuple = field_names(given.type) is not None
            return c.apply(key, as_tuple(c, given), *others) if is_tuple else NotImplemented
        found = c.call(_of_class(c, given, method), *others)
        if key is iter and not isinstance(found.type, Cursor | Stream):
            c.refuse("an iterator of the user's own class")
        if key is len:
            c.require(found.type is types.INT and c.f.compare(">=", found.word, 0))
        return boolean(c.truth(found)) if key is operator.contains else found


def _enter_comparison(key: Any) -> None:
    def compared(c: Coder, a: Value, b: Value) -> Any:
        objects = [each for each in (a, b) if isinstance(each.type, Instance) and not field_names(each.type)]
        if not objects:
            return c.apply(key, as_tuple(c, a), as_tuple(c, b))
        equal = _in_class(c, objects[0].type.python, "__eq__")
        is_plain = equal is object.__eq__ or _is_generated(equal)
        # `!=` comes here too.
        is_plain &= _in_class(c, objects[0].type.python, "__ne__") is object.__ne__
        is_unlike = any(each.type.python in _UNLIKE for each in (a, b))
        return boolean(False) if key is operator.eq and is_plain and is_unlike else NotImplemented

    @operation(key)
    def first(c: Coder, a: Object, b: Single) -> Any:
        return compared(c, a, b)

    @operation(key)
    def second(c: Coder, a: Single, b: Object) -> Any:
        return compared(c, a, b)


_key: Any
for _key in (unpack, get_slice, tuple, as_sequence, reversed):
    _enter_tuple_use(_key)
for _key in (len, iter, operator.getitem, operator.contains):
    _enter_tuple_use(_key, f"__{_key.__name__}__")
for _key in (operator.eq, operator.lt, operator.le, operator.gt, operator.ge):
    _enter_comparison(_key)


@operation(bool)
def is_true(c: Coder, given: Object) -> Any:
    if _in_class(c, made := given.type.python, "__bool__") is not MISSING:
        return NotImplemented
    return boolean(_in_class(c, made, "__len__") is MISSING or c.truth(c.apply(len, given)))


@operation(operator.is_)
def identical(c: Coder, a: Object, b: Object) -> Value:
    return boolean(c.f.compare("==", a.word, b.word))

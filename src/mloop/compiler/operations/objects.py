"""Attributes, classes and objects from outside, and the running task."""

import enum
import inspect
import operator
import re
import threading
from collections import Counter, defaultdict
from decimal import Decimal
from functools import partial
from itertools import chain
from types import (
    BuiltinFunctionType,
    ClassMethodDescriptorType,
    FunctionType,
    MemberDescriptorType,
    MethodDescriptorType,
    ModuleType,
    NoneType,
)
from typing import Annotated, Any

from mloop.compiler import temporal, types, values
from mloop.compiler.coder import EFFECTS, INPUT_PATH, Callee, Coder, is_immutable
from mloop.compiler.expressions import get_method, require_method
from mloop.compiler.flow import UNUSUAL
from mloop.compiler.outside import CONTAINERS, MISSING
from mloop.compiler.source import is_library
from mloop.compiler.table import Outer, Single, Str, operation
from mloop.compiler.types import Static
from mloop.compiler.values import Value, boolean
from mloop.core import context
from mloop.native.primitives import fall_back
from mloop.shipping.caches import CACHED_FUNCTION

_CLASSES = (
    NoneType,
    bool,
    int,
    float,
    Decimal,
    str,
    bytes,
    tuple,
    list,
    range,
    dict,
    Counter,
    defaultdict,
    set,
    frozenset,
)


class _RunningTask:
    """Stands for `mloop.task()`, since the code may serve later tasks too."""


_TASK = _RunningTask()


def _method(c: Coder, owner: Value, name: str) -> Value:
    return Value(Callee(lambda given, named: c.apply(f".{name}", owner, *given, **named)))


def _bound(c: Coder, function: Any, first: Any) -> Value:
    return Value(
        Callee(lambda given, named: c.call(c.constant(function), c.constant(first), *given, **named))
    )


def _find(owner: Any, name: str) -> Any:
    if type(owner) is ModuleType and owner.__name__ == "mloop":
        return getattr(owner, name, MISSING)  # It imports its names on first use.
    if type(owner) is ModuleType:
        return vars(owner).get(name, MISSING)
    return inspect.getattr_static(owner, name, MISSING)


def _attribute(c: Coder, owner: Any, name: str) -> Value:
    kind, is_class = type(owner), isinstance(owner, type)
    is_named_tuple = isinstance(owner, tuple) and name in getattr(kind, "_fields", ())
    is_of_metaclass = is_class and any(name in vars(base) for base in kind.__mro__)
    is_computed = type(kind.__getattribute__) is FunctionType or isinstance(owner, threading.local)
    if is_of_metaclass or is_computed:
        c.refuse(f"an attribute of a {kind.__name__}")
    found = c.outside.read((id(owner), name), partial(_find, owner, name))
    if found is MISSING:
        c.refuse(f"the attribute {name} of a {kind.__name__}")
    if c.is_cached and (kind in (FunctionType, CACHED_FUNCTION) or type(found) in (list, dict, set)):
        c.refuse(f"reading {name}, which may change, under lru_cache")
    if c.is_cached and not is_library(c.frame.function):
        c.require_bound_once(f".{name}", (id(owner), name), partial(_find, owner, name))
    if not hasattr(type(found), "__get__") or (
        not is_class and name in getattr(owner, "__dict__", ()) and not hasattr(type(found), "__set__")
    ):
        return c.constant(found)
    if type(found) is staticmethod or (is_class and type(found) in (FunctionType, MethodDescriptorType)):
        return c.constant(found.__get__(None, owner if is_class else kind))
    if type(found) is FunctionType or type(found) is classmethod:
        return _bound(
            c,
            getattr(found, "__func__", found),
            kind if type(found) is classmethod and not is_class else owner,
        )
    if type(found) is ClassMethodDescriptorType and owner in (dict, chain):
        return Value(Callee(lambda given, named: c.apply(getattr(owner, name), *given, **named)))
    if isinstance(owner, enum.Enum) and found is vars(enum.Enum).get(name) and name in ("name", "value"):
        return _attribute(c, owner, f"_{name}_")
    if type(found) is property and not is_class:
        return c.call(c.constant(found.fget), c.constant(owner))
    if not is_class and (type(found) is MemberDescriptorType or is_named_tuple):
        value = c.outside.read((id(owner), name, "slot"), partial(getattr, owner, name, MISSING))
        return c.constant(value) if value is not MISSING else c.fall_back()
    return c.refuse(f"the attribute {name} of a {kind.__name__}")


@operation(get_method)
def method(c: Coder, owner: Value, name: Str) -> Value:
    owner = temporal.from_outside(owner.known) or owner
    if isinstance(owner.type, Static):
        return attribute(c, owner, name)
    if any(isinstance(kind, types.Instance) for kind in types.variants(owner.type)):
        if not isinstance(owner.type, types.Union):
            return c.apply(getattr, owner, name)
        c.apply(require_method, owner, name)
        return Value(
            Callee(lambda given, named: c.split(owner, lambda v: c.call(method(c, v, name), *given, **named)))
        )
    # Python finds that a method is missing before it evaluates the arguments.
    c.apply(require_method, owner, name)
    return _method(c, owner, name.known)


@operation(require_method)
def has_method(c: Coder, owner: Single, name: Value) -> None:
    found = _class_of(c, owner) or owner.type.python
    is_exact = found in (*_CLASSES, *temporal.CLASSES, re.Match)
    c.fail_if(is_exact and not hasattr(found, name.known), AttributeError)


@operation(getattr)
def attribute(c: Coder, owner: Value, name: Str) -> Value:
    if not name.is_known:
        c.refuse("getattr() with a name that varies")
    if c.keeper.owns(owner) and (own := c.keeper.get(name.known)):
        return own
    if owner.known is _TASK and c.is_cached:
        c.refuse("mloop.task() under lru_cache")
    if owner.known is _TASK and name.known == "input_path":
        return _input_path(c)
    if owner.known is _TASK:
        if name.known == "params":
            return c.constant(c.outside.read("params", partial(_params, context.task().params)))
        if name.known not in ("partition", "attempt"):
            c.refuse(f"task().{name.known}")
        return c.constant(c.outside.read(("task", name.known), lambda: getattr(context.task(), name.known)))
    if isinstance(owner.type, Static) and type(owner.known) not in (*CONTAINERS, re.Pattern, int, str):
        return _attribute(c, owner.known, name.known)
    kinds = [kind.stands_for for kind in types.variants(owner.type)]
    found = [getattr(type(owner.known) if owner.is_known else kind, name.known, None) for kind in kinds]
    if not all(map(callable, found)):
        c.refuse(f"the attribute {name.known}")
    return _method(c, owner, name.known)


@operation(setattr)
def set_attribute(c: Coder, owner: Outer, name: Str, value: Value) -> None:
    if not (name.is_known and c.keeper.owns(owner) and c.keeper.set(name.known, value)):
        c.refuse(f"assigning to the attribute {name.known if name.is_known else ''} of a {owner.type.name}")


def _params(first: Any) -> Any:
    """Each task has its own copy. While that holds the same objects, the first task's will do."""
    now = context.task().params
    return first if now.keys() == first.keys() and all(now[name] is first[name] for name in now) else now


def _input_path(c: Coder) -> Value:
    c.inference.learn("uses the path")
    address, size = (c.f.load(c.context(INPUT_PATH + offset)) for offset in (0, 8))
    c.require(address)
    return values.text(types.STR, address, size)


@operation(context.task)
def running_task(c: Coder) -> Value:
    return c.constant(_TASK)


@operation(context.in_task)
def is_in_task(c: Coder) -> Value:
    return boolean(True)


@operation(fall_back)
def give_up(c: Coder) -> None:
    c.refuse(UNUSUAL)


EFFECTS.update([context.task, context.in_task, fall_back, getattr, setattr, get_method])


def _entry(c: Coder, table: Value, key: Value) -> Any:
    """Read one entry of a dict from outside, such as `params`, so that it is a constant."""
    given, name = table.known, key.known
    if type(given) not in (dict, context.Params) or not is_immutable(name):
        return NotImplemented
    c.outside.read((id(given), "itself"), lambda: given)  # So it cannot be part of the state too.
    return c.outside.read((id(given), "entry", name), lambda: given.get(name, MISSING))


@operation(operator.getitem)
def known_entry(c: Coder, table: Outer, key: Value) -> Any:
    found = _entry(c, table, key)
    return found if found is NotImplemented else c.throw(KeyError) if found is MISSING else c.constant(found)


@operation(".get")
def known_entry_or(c: Coder, table: Outer, key: Value, default: Value = values.NONE) -> Any:
    found = _entry(c, table, key)
    return found if found is NotImplemented else default if found is MISSING else c.constant(found)


def _attributes(c: Coder, owner: Value, *names: Value) -> Value:
    found = [c.apply(getattr, owner, name) for name in names]
    return found[0] if len(found) == 1 else values.tuple_of(found)


@operation(operator.attrgetter)
def attribute_getter(c: Coder, first: Str, *others: Str) -> Value:
    def call(given: Any, named: Any) -> Value:
        c.require(len(given) == 1 and not named)
        return _attributes(c, given[0], first, *others)

    return Value(Callee(call))


@operation(".__call__")
def call_object(c: Coder, callee: Outer, *given: Value) -> Any:
    target = callee.known
    if type(target) is operator.attrgetter and len(given) == 1:
        return _attributes(c, given[0], *map(c.constant, target.__reduce__()[1]))
    if type(target) not in (partial, operator.itemgetter):
        c.refuse(
            f"{getattr(target, '__name__', type(target).__name__)}(), which is a {type(target).__name__}"
        )
    if type(target) is partial:
        named = {name: c.constant(value) for name, value in c.outside.watch(target.keywords).items()}
        return c.call(c.constant(target.func), *map(c.constant, target.args), *given, **named)
    if type(target) is operator.itemgetter and len(given) == 1:
        keys: Any = target.__reduce__()[1]
        found = [c.apply(operator.getitem, given[0], c.constant(key)) for key in keys]
        return found[0] if len(found) == 1 else values.tuple_of(found)
    return NotImplemented


def _class_of(c: Coder, value: Value) -> Any:
    if isinstance(value.type, Static):
        given = value.known
        return None if given is _TASK else c.outside.read((id(given), type), partial(type, given))
    found = value.type.stands_for
    is_users = isinstance(value.type, types.Instance) and not found.__module__.startswith("mloop.")
    return found if is_users or found in _CLASSES else None


@operation(type)
def class_of(c: Coder, value: Single) -> Any:
    return c.constant(found) if (found := _class_of(c, value)) else NotImplemented


@operation(isinstance)
def is_instance(c: Coder, value: Single, wanted: Value) -> Any:
    classes = (
        wanted.known if type(wanted.known) is tuple else getattr(wanted.known, "__args__", (wanted.known,))
    )
    is_union = type(wanted.known) is tuple or type(wanted.known) in (type, type(int | str))
    if not (found := _class_of(c, value)) or not is_union or any(type(each) is not type for each in classes):
        return NotImplemented
    return boolean(issubclass(found, classes))


@operation(operator.or_)
def either_class(c: Coder, a: Outer, b: Single) -> Any:
    if not all(type(each.known) in (type, type(int | str), NoneType) for each in (a, b)):
        return NotImplemented
    return c.constant(c.inference.kept((a.known, "|", b.known), lambda: a.known | b.known))


@operation(bool)
def none_is_false(c: Coder, value: Annotated[Value, NoneType]) -> Value:
    return boolean(False)


@operation(bool)
def object_is_true(c: Coder, value: Outer) -> Any:
    is_plain = type(value.known) in (FunctionType, BuiltinFunctionType, type, object, re.Pattern)
    return boolean(True) if is_plain else NotImplemented

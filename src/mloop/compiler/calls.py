"""Translating calls. A function is written out where it is called, unless it calls itself."""

import ast
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from inspect import getattr_static
from types import BuiltinFunctionType, FunctionType, MethodDescriptorType, MethodType
from typing import Any

from mloop.compiler import memoizing, source, types, values
from mloop.compiler.coder import DEPTH, OLDEST_CHANGED, Callee
from mloop.compiler.expressions import construct
from mloop.compiler.flow import UNUSUAL, Frame, Join, Variable
from mloop.compiler.matching import Matching
from mloop.compiler.outside import Outside
from mloop.compiler.source import Definition, is_library
from mloop.compiler.table import ENTRIES
from mloop.compiler.types import Fleeting, Inference, Static
from mloop.compiler.values import NONE, UNBOUND, Value, tuple_of
from mloop.native import ir
from mloop.native.primitives import Primitive
from mloop.shipping.caches import CACHED_FUNCTION

_ENTERED = (type, FunctionType, BuiltinFunctionType, Primitive)
_MOST_NESTING = 40
# The interpreter has calls of its own below the user's, and one compiled call may stand for several.
_SPARE_DEPTH = 200
_MOST_DEPTH = 800


@dataclass(frozen=True, eq=False)
class _Function(Fleeting):
    node: Definition
    owner: FunctionType
    parent: Frame | None
    defaults: Mapping[str, Value]
    python = FunctionType


class Translator(Matching):
    def __init__(self, inference: Inference, outside: Outside, sources: Mapping[str, str]) -> None:
        super().__init__(inference, outside)
        self._sources = sources
        self._active: list[_Function] = []
        self._apart: dict[Hashable, tuple[int, Sequence[Value]]] = {}
        self.cached_reads: dict[Hashable, memoizing.Read] = {}

    def call(self, callee: Value, /, *given: Value, **named: Value) -> Value:
        kind, target = callee.type, callee.known
        if isinstance(kind, types.Union):
            return self.split(callee, lambda single: self.call(single, *given, **named))
        if isinstance(kind, Callee):
            return kind.call(given, named)
        if isinstance(kind, _Function):
            return self._enter(kind, given, named)
        if not isinstance(kind, Static):
            self.refuse(f"calling a {kind.name}")
        if type(target) is MethodType:
            return self.call(self.constant(target.__func__), self.constant(target.__self__), *given, **named)
        if type(target) is MethodDescriptorType and given:
            return self.split(
                self.opened(given[0]), lambda first: self._method(target, first, given[1:], named)
            )
        if type(target) in _ENTERED and target in ENTRIES:
            return self.apply(target, *given, **named)
        if type(target) is FunctionType:
            return self._enter(self._outer_function(target), given, named)
        if type(target) is type and "__module__" in vars(target):
            return self.apply(construct, callee, *given, **named)
        if type(target) is CACHED_FUNCTION:
            return self._cached(target, given, named)
        if isinstance(target, type) or type(target) is BuiltinFunctionType:
            return self._builtin(target, given, named)
        method = self.outside.read(
            (id(target), "called"), lambda: getattr_static(type(target), "__call__", None)
        )
        if isinstance(method, FunctionType):
            return self.call(self.constant(method), callee, *given, **named)
        return self.apply(".__call__", callee, *given, **named)

    def _cached(self, target: Any, given: Sequence[Value], named: Mapping[str, Value]) -> Value:
        """Call the function under `lru_cache`, if the cache could make no difference but to the time."""
        if target in ENTRIES:
            return self.apply(target, *given, **named)
        function = self.outside.read((target, "wrapped"), lambda: target.__wrapped__)
        if type(function) is not FunctionType or {memoizing.ANY, memoizing.COUNTS} & self._changed(function):
            self.refuse(f"{target.__name__}() under lru_cache")
        # Among several arguments, 1 would find the result for 1.0.
        is_alone = len(given) == 1 and not named
        exact = (types.STR, types.BYTES, types.NONE, *([types.INT] if is_alone else []))

        def checked(value: Value, is_fit: Callable[[types.Type], bool]) -> Value:
            refusal = f"{function.__name__}() under lru_cache, with a "
            return self.split(value, lambda v: v if is_fit(v.type) else self.refuse(refusal + v.type.name))

        def argument(value: Value) -> Value:
            return checked(self.split(value, self.opened), exact.__contains__)

        given, named = [*map(argument, given)], {name: argument(value) for name, value in named.items()}
        # Calls that pass the cache by push nothing out of it, which would change what the others find there.
        if obstacles := self.inference.kept(("obstacles", target), list):
            self.refuse(f"{function.__name__}() under lru_cache, because of {obstacles[0].construct}")
        outer, self.is_cached, earlier = self.is_cached, True, len(self.obstacles)
        try:
            inner = self._outer_function(function)
            is_long = any(isinstance(node, ast.While) for node in ast.walk(inner.node))
            if is_long or "range" in function.__code__.co_names or self._is_active(inner):
                self.refuse(f"{function.__name__}(), whose cache may save more time than compiling")
            return checked(self._enter(inner, given, named), types.is_unchanging)
        finally:
            self.is_cached = outer
            if target.cache_info().maxsize is not None:
                obstacles += (each for each in self.obstacles[earlier:] if each.construct != UNUSUAL)
                self.inference.changed |= bool(obstacles)

    def _changed(self, function: FunctionType) -> set[str]:
        callers = [each.owner for each in self._active if not is_library(each.owner)]
        found: set[str] = self.inference.kept(
            ("changed", function), lambda: memoizing.changed_by(function, callers, self._sources)
        )
        return found

    def require_bound_once(self, name: str, key: Hashable, look: Callable[[], Any]) -> None:
        function, plain = self.frame.function, name.lstrip(".")
        if {name, f".{plain}", memoizing.ANY} & self._changed(function):
            self.refuse(f"reading {plain}, which may change, under lru_cache")
        self.cached_reads[key] = memoizing.Read(plain, function.__name__, look, look())

    def standalone(self, function: Value) -> Any:
        kind = function.type
        if not isinstance(kind, _Function):
            return function.known if type(function.known) in (type, FunctionType) else None
        if kind.defaults or self._captured(kind, set()):
            return None
        return self.inference.kept(kind.node, lambda: Value(_Function(kind.node, kind.owner, None, {})))

    def _method(self, method: Any, first: Value, rest: Sequence[Value], named: Mapping[str, Value]) -> Value:
        if first.type.python is not method.__objclass__:
            self.refuse(f"{method.__qualname__} of a {first.type.name}")
        return self.apply(f".{method.__name__}", first, *rest, **named)

    def _builtin(self, target: Any, given: Sequence[Value], named: Mapping[str, Value]) -> Value:
        owner = getattr(target, "__self__", None)
        if owner is None or isinstance(owner, type | type(sys)):
            self.refuse(
                f"{target.__module__}.{target.__qualname__}()".removeprefix("builtins.").removeprefix("None.")
            )
        return self.apply(f".{target.__name__}", self.constant(owner), *given, **named)

    def _outer_function(self, function: FunctionType) -> _Function:
        for name in ("__code__", "__defaults__", "__kwdefaults__") if not is_library(function) else ():
            self.outside.read((function, name), partial(getattr, function, name))
        # Following a call into the standard library would end at some obstacle far from the user's code.
        is_standard = str(function.__module__).partition(".")[0] in sys.stdlib_module_names
        if is_standard and function.__code__.co_filename.startswith((sys.base_prefix, "<frozen")):
            self.refuse(f"{function.__module__}.{function.__qualname__}()")
        if str(function.__module__).startswith(("mloop.core.", "mloop.fs.")):
            self.refuse(f"mloop's {function.__name__}()")
        if (node := source.definition_of(function, self._sources)) is None:
            self.refuse(f"{function.__qualname__}(), whose source cannot be found")
        names = [given.arg for given in (*node.args.posonlyargs, *node.args.args)]
        defaults = dict(zip(names[::-1], (function.__defaults__ or ())[::-1], strict=False))
        if named := function.__kwdefaults__:
            defaults |= named if is_library(function) else self.outside.watch(named)
        for name, value in defaults.items() if self.is_cached and not is_library(function) else ():
            self.require_fixed(name, value)
        return _Function(
            node, function, None, {name: self.constant(value) for name, value in defaults.items()}
        )

    def closure(self, node: Definition) -> Value:
        given = node.args
        positional = [*given.posonlyargs, *given.args]
        pairs: list[Any] = [
            *zip(positional[len(positional) - len(given.defaults) :], given.defaults, strict=True)
        ]
        pairs += zip(given.kwonlyargs, given.kw_defaults, strict=True)
        defaults = {name.arg: self.value(default) for name, default in pairs if default}
        self.frame.is_captured = True
        return Value(_Function(node, self.frame.function, self.frame, defaults))

    def _bound(
        self, function: _Function, given: Sequence[Value], named: Mapping[str, Value]
    ) -> dict[str, Value]:
        wanted = function.node.args
        positional = [each.arg for each in (*wanted.posonlyargs, *wanted.args)]
        nameable = [each.arg for each in (*wanted.args, *wanted.kwonlyargs)]
        found = dict(zip(positional, given, strict=False))
        fits = len(given) <= len(positional) or wanted.vararg is not None
        fits = fits and all(name in nameable and name not in found for name in named)
        found = {**function.defaults, **found, **named}
        if not fits or wanted.kwarg or any(name not in found for name in (*positional, *nameable)):
            self.refuse("**arguments" if wanted.kwarg else "a call with the wrong arguments")
        found = {name: found[name] for name in (*positional, *nameable)}
        return found | ({wanted.vararg.arg: tuple_of(given[len(positional) :])} if wanted.vararg else {})

    def _enter(self, function: _Function, given: Sequence[Value], named: Mapping[str, Value]) -> Value:
        node, arguments = function.node, self._bound(function, given, named)
        names = source.names_in(node)
        frame = Frame(self.site("frame"), function.owner, names, function.parent)
        if len(self._active) > _MOST_NESTING:
            self.refuse("calls that are nested so deeply")
        if names.is_generator:
            return self.stream(lambda consume: self._generate(function, frame, arguments, consume))
        if self._is_active(function):
            self.inference.learn(("recursive", node))
        if self.inference.holds(("recursive", node)):
            return self._recursive(function, frame, arguments)
        return self._body(function, frame, arguments)

    def _is_active(self, function: _Function) -> bool:
        return not is_library(function.owner) and any(each.node is function.node for each in self._active)

    def _body(self, function: _Function, frame: Frame, arguments: dict[str, Value]) -> Value:
        body = function.node.body

        def path() -> Value | None:
            if not isinstance(body, list):
                return self.value(body)
            self.block(body)
            return None

        self._active.append(function)
        try:
            return self.within(frame, arguments, path, lazy=frame.names.is_generator)
        finally:
            self._active.pop()

    def _generate(
        self, function: _Function, frame: Frame, arguments: dict[str, Value], consume: Callable[[Value], Any]
    ) -> None:
        depth, outer = len(self.handlers), len(self._active)
        if self._is_active(function):
            self.refuse("a generator that calls itself")

        def resume(item: Value) -> None:
            # A generator that is dropped before its end gets an exception at its `yield`.
            would_notice = any(issubclass(GeneratorExit, h.catches) for h in self.handlers[depth:])
            if would_notice and self.inference.holds(("dropped", frame.number)):
                self.refuse("`yield` under a bare `except` or a `finally`")
            active, self._active = self._active, self._active[:outer]
            first, mark = len(self.exits), Join()
            try:
                consume(item)
            finally:
                self._active = active
                if would_notice and any(join.serial < mark.serial for join in self.exits[first:]):
                    self.inference.learn(("dropped", frame.number))

        frame.consume = resume
        self._body(function, frame, arguments)

    def _captured(self, function: _Function, seen: set[Definition]) -> list[Variable]:
        """Return the variables of enclosing calls that a function, or one that it calls, may use."""
        found: dict[Variable, None] = {}
        seen.add(function.node)
        for name in (node.id for node in ast.walk(function.node) if isinstance(node, ast.Name)):
            frame = function.parent
            while frame and name not in frame.names.local:
                frame = frame.parent
            if frame and (key := (frame.number, name)) not in found:
                found[key] = None
                inner = self.variables.get(key, UNBOUND).type
                if isinstance(inner, _Function) and inner.node not in seen:
                    found |= dict.fromkeys(self._captured(inner, seen))
        return list(found)

    def _recursive(self, function: _Function, frame: Frame, arguments: dict[str, Value]) -> Value:
        """Call a real function, which takes the variables that it captures and returns those that it sets."""
        f, node, captured = self.f, function.node, self._captured(function, set())
        given = [*arguments.values(), *(self.variables.get(key, UNBOUND) for key in captured)]
        # Under a cache, its code must pass other checks.
        identity = node, function.owner, function.parent, self.is_cached
        site, first = self._apart.setdefault(identity, (frame.number, given))
        # A function that was made in the compiler is written into this one, so every call must have the same.
        fixed = {i: v for i, v in enumerate(first) if isinstance(v.type, _Function) and not v.type.defaults}
        if len(given) != len(first) or any(given[i].type is not v.type for i, v in fixed.items()):
            self.refuse("a recursive function that is given different functions")
        taken, returned = self.inference.cell((site, "taken")), self.inference.cell((site, "returned"))
        taken.widen((passed := tuple_of(given)).type)
        parameters, results = taken.type, returned.type
        changed = [key for key in captured if self.inference.holds(("set", site, key))]

        def write() -> None:
            inside = [fixed.get(i, v) for i, v in enumerate(Value(parameters, self.f.parameters).items)]
            self.variables = dict(before := dict(zip(captured, inside[len(arguments) :], strict=True)))
            marks = self._mark()
            result = self._body(function, frame, dict(zip(arguments, inside, strict=False)))
            for key in captured:
                if self.variables.get(key) is not before[key]:
                    self.inference.learn(("set", site, key))
            result = tuple_of(
                [result, *(self.variables[key] if key in changed else NONE for key in captured)]
            )
            returned.widen(result.type)
            if not self.inference.changed:
                self._free(marks, result)
                self.f.leave(values.widened(self.f, result, results))

        callee = self.subroutine(site, parameters.kinds, results.kinds, write)
        if returned.type == types.NEVER:
            self.fall_back()
        if self.inference.changed:
            outcome = Value(returned.type, values.zeros(returned.type))
        else:
            outcome = Value(results, f.call(callee, *values.widened(f, passed, parameters)))
        result, *after = outcome.items
        for key, value in zip(captured, after, strict=True):
            if key in changed:
                self.set_variable(key, value)
        return result

    def _mark(self) -> list[ir.Word]:
        f = self.f
        self.inference.learn("frees memory")
        marks = [f.load(self.context(offset)) for offset in (DEPTH, ir.ARENA_TOP, OLDEST_CHANGED)]
        self.fail_if(f.compare(">", marks[0], min(_MOST_DEPTH, sys.getrecursionlimit() - _SPARE_DEPTH) // 4))
        f.store(self.context(DEPTH), f.binary("+", marks[0], 1))
        f.store(self.context(OLDEST_CHANGED), -1)
        return marks

    def _free(self, marks: list[ir.Word], result: Value) -> None:
        """Take back a call's memory, if neither its result nor an older container can point into it."""
        f, (depth, top, earlier) = self.f, marks
        f.store(self.context(DEPTH), depth)
        oldest = f.load(self.context(OLDEST_CHANGED))
        f.store(self.context(OLDEST_CHANGED), f.external("llvm.umin.i64", [ir.INT], oldest, earlier)[0])
        if types.is_flat(result.type) and not self.keeper.is_used:
            with f.when(f.let(ir.BOOL, f"icmp uge {oldest}, {top.text}")):
                f.store(self.context(ir.ARENA_TOP), top)

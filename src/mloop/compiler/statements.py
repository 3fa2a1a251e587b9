"""Translating statements."""

import ast
import operator
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from types import ModuleType
from typing import Any

from mloop.compiler import types
from mloop.compiler.coder import LINE
from mloop.compiler.expressions import OPERATORS, delete_slice, get_slice, set_slice, unpack
from mloop.compiler.flow import Handler, Join
from mloop.compiler.scopes import Scopes
from mloop.compiler.source import is_library
from mloop.compiler.values import NONE, UNBOUND, Value, integer

_IN_PLACE = {ast.Add: operator.iadd, ast.Sub: operator.isub, ast.Mult: operator.imul}
_IN_PLACE |= {ast.BitAnd: operator.iand, ast.BitOr: operator.ior, ast.BitXor: operator.ixor}


class Statements(Scopes):
    places: list[tuple[str, int]] | None = None
    """If it is a list, the running code keeps in `LINE` which of these places it has reached."""

    def block(self, statements: Sequence[ast.stmt]) -> None:
        for node in statements:
            self.node = node
            if not is_library(self.frame.function):
                self.place = self.frame.function.__code__.co_filename, node.lineno
                if self.places is not None:
                    self.f.store(self.context(LINE), len(self.places))
                    self.places.append(self.place)
            getattr(self, f"_do_{type(node).__name__.lower()}", self.unsupported)(node)

    def _do_pass(self, node: ast.stmt) -> None:
        pass

    _do_global = _do_nonlocal = _do_pass

    def _do_expr(self, node: ast.Expr) -> None:
        if isinstance(node.value, ast.YieldFrom):
            assert self.frame.consume
            self.each(self.value(node.value.value), self.frame.consume)
        elif not isinstance(node.value, ast.Constant):
            self.value(node.value)

    def _do_return(self, node: ast.Return) -> None:
        self.leave(self.frame.exit, self.value(node.value) if node.value else NONE)

    # Assignment

    def bind(self, name: str, value: Value) -> None:
        key = self.variable(name) or self.refuse(f"assigning to {name}, which outlives the call")
        self.set_variable(key, value)

    def assign(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Name):
            self.bind(target.id, value)
        elif isinstance(target, ast.Subscript):
            key = set_slice if isinstance(target.slice, ast.Slice) else operator.setitem
            self.apply(key, *self.subscript_parts(target), value)
        elif isinstance(target, ast.Attribute):
            self.apply(setattr, *self.attribute_parts(target), value)
        elif isinstance(target, ast.Tuple | ast.List):
            for part, item in zip(target.elts, self._unpacked(target.elts, value), strict=True):
                self.assign(part.value if isinstance(part, ast.Starred) else part, item)
        else:
            self.refuse(f"assigning to `{ast.unparse(target)}`")

    def _unpacked(self, targets: Sequence[ast.expr], value: Value) -> Sequence[Value]:
        star = next((i for i, target in enumerate(targets) if isinstance(target, ast.Starred)), None)
        if star is None:
            return self.apply(unpack, value, integer(len(targets))).items
        after = len(targets) - star - 1
        items = value if isinstance(value.type, types.TupleOf) else self.apply(list, value)
        self.require(self.apply(operator.ge, self.apply(len, items), integer(star + after)).word, ValueError)
        found = [self.apply(operator.getitem, items, integer(i)) for i in (*range(star), *range(-after, 0))]
        rest = self.apply(get_slice, items, integer(star), integer(-after) if after else NONE, NONE)
        return [*found[:star], self.apply(list, rest), *found[star:]]

    def _do_assign(self, node: ast.Assign) -> None:
        value = self.value(node.value)
        for target in node.targets:
            self.assign(target, value)

    def _do_annassign(self, node: ast.AnnAssign) -> None:
        if not node.value and not isinstance(node.target, ast.Name):
            self.unsupported(node)
        if node.value:
            self.assign(node.target, self.value(node.value))

    def _do_augassign(self, node: ast.AugAssign) -> None:
        def updated(old: Value) -> Value:
            def update(single: Value) -> Value:
                is_mutable = isinstance(
                    single.type, types.ListOf | types.DictOf | types.Record | types.Static
                )
                in_place = (
                    _IN_PLACE.get(type(node.op)) if is_mutable and single.type.python is not tuple else None
                )
                return self.apply(in_place or OPERATORS[type(node.op)], single, given)

            given = self.value(node.value)
            return self.split_opened(old, update)

        if isinstance(target := node.target, ast.Name):
            self.assign(target, updated(self.value(target)))
        elif isinstance(target, ast.Subscript):
            container, key = self.value(target.value), self.value(target.slice)
            self.apply(
                operator.setitem, container, key, updated(self.apply(operator.getitem, container, key))
            )
        else:
            parts = self.attribute_parts(target)
            self.apply(setattr, *parts, updated(self.apply(getattr, *parts)))

    def _do_delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if isinstance(target, ast.Subscript):
                key = delete_slice if isinstance(target.slice, ast.Slice) else operator.delitem
                self.apply(key, *self.subscript_parts(target))
            else:
                self.value(target) if isinstance(target, ast.Name) else self.unsupported(node)
                self.assign(target, UNBOUND)

    def _do_functiondef(self, node: ast.FunctionDef) -> None:
        self.bind(node.name, self.refuse("a decorator") if node.decorator_list else self.closure(node))

    def _module(self, name: str) -> Value:
        found = self.outside.read(("module", name), lambda: sys.modules.get(name))
        if self.is_cached:
            self.require_fixed(name, found)
        return (
            self.constant(found)
            if isinstance(found, ModuleType)
            else self.refuse(f"the first import of {name}")
        )

    def _do_import(self, node: ast.Import) -> None:
        for alias in node.names:
            found, top = self._module(alias.name), alias.name.partition(".")[0]
            self.bind(alias.asname or top, found if alias.asname else self._module(top))

    def _do_importfrom(self, node: ast.ImportFrom) -> None:
        found = self._module(node.module) if node.module and not node.level else self.unsupported(node)
        for alias in node.names:
            self.bind(alias.asname or alias.name, self.apply(getattr, found, self.constant(alias.name)))

    # Branches and loops

    def _do_if(self, node: ast.If) -> None:
        self.branch(node.test, lambda: self.block(node.body), lambda: self.block(node.orelse))

    def _looping(self, node: ast.For | ast.While, run: Callable[[Callable[[], None]], Any]) -> None:
        loops = self.frame.loops

        def body(end: Join) -> None:
            loops.append((onward := Join(), end))
            self.follow(lambda: self.block(node.body), onward)
            loops.pop()
            self.arrive(onward)

        def whole(end: Join) -> None:
            run(partial(body, end))
            self.block(node.orelse)

        self.joined(whole)

    def _do_while(self, node: ast.While) -> None:
        def step(body: Callable[[], None], done: Join) -> None:
            self.test(node.test, done)
            body()

        self._looping(node, lambda body: self.repeat(partial(step, body)))

    def _do_for(self, node: ast.For) -> None:
        def step(body: Callable[[], None], item: Value) -> None:
            self.assign(node.target, item)
            body()

        self._looping(node, lambda body: self.each(self.value(node.iter), partial(step, body)))

    def _do_continue(self, node: ast.Continue) -> None:
        self.leave(self.frame.loops[-1][0])

    def _do_break(self, node: ast.Break) -> None:
        self.leave(self.frame.loops[-1][1])

    # Exceptions

    def _do_assert(self, node: ast.Assert) -> None:
        if __debug__:
            self.branch(
                node.test, lambda: None, lambda: self._raise(AssertionError, [node.msg] if node.msg else [])
            )

    def _do_raise(self, node: ast.Raise) -> None:
        if node.exc is None or node.cause or not self.handlers:
            self.fall_back()
        made = node.exc if isinstance(node.exc, ast.Call) else ast.Call(node.exc, [], [])
        error = self.value(made.func).known
        # The others do more with their arguments than to keep them.
        if made.keywords or error not in (
            Exception,
            ValueError,
            KeyError,
            IndexError,
            TypeError,
            RuntimeError,
        ):
            self.fall_back()
        self._raise(error, made.args)

    def _raise(self, error: type, arguments: Sequence[ast.expr]) -> None:
        for argument in arguments if self.handlers else ():
            self.value(argument)
        self.throw(error)

    def _caught(self, clause: ast.ExceptHandler) -> tuple[type, ...]:
        if clause.type is None:
            return (BaseException,)
        named = clause.type.elts if isinstance(clause.type, ast.Tuple) else [clause.type]
        if not all(isinstance(each, ast.Name | ast.Attribute) for each in named):
            self.unsupported(clause)
        # Python looks at these names only once there is an exception, so they must not fail or change here.
        with self.uncaught():
            found = [self.value(each).known for each in named]
        classes = tuple(kind for each in found for kind in (each if type(each) is tuple else [each]))
        if not all(type(kind) is type and issubclass(kind, BaseException) for kind in classes):
            self.unsupported(clause)
        return classes

    def _do_try(self, node: ast.Try) -> None:
        if node.finalbody:
            self._finally(lambda: self._catching(node), lambda: self.block(node.finalbody), is_seen=True)
        else:
            self._catching(node)

    def _finally(self, path: Callable[[], None], last: Callable[[], None], is_seen: bool) -> None:
        """Write `last` on every way out of `path`. A call that falls back needs none."""
        frame, end = self.frame, Join()
        outer = frame.exit, frame.loops, self.handlers
        detours: defaultdict[Join, Join] = defaultdict(Join)
        frame.exit = detours[frame.exit]
        frame.loops = [(detours[onward], detours[out]) for onward, out in frame.loops]
        self.handlers = tuple(Handler(catches, join and detours[join]) for catches, join in self.handlers)
        # It would run if a generator were dropped at a `yield`.
        self.handlers += (Handler((GeneratorExit,), None),) if is_seen else ()
        self.follow(path, detours[end])
        frame.exit, frame.loops, self.handlers = outer

        def leave(detour: Join) -> Value:
            result = self.arrive(detour)
            last()
            return result

        for join, detour in detours.items():
            self.follow(partial(leave, detour), join)
        self.arrive(end)

    def _catching(self, node: ast.Try) -> None:
        clauses = [Handler(self._caught(clause), Join()) for clause in node.handlers]
        outer, passed, end = self.handlers, Join(), Join()
        self.handlers += tuple(reversed(clauses))
        self.follow(lambda: self.block(node.body), passed)
        self.handlers = outer
        self.follow(self.after(passed, lambda: self.block(node.orelse)), end)
        for clause, (_, join) in zip(node.handlers, clauses, strict=True):
            assert join
            self.follow(self.after(join, partial(self._handle, clause)), end)
        self.arrive(end)

    def _handle(self, clause: ast.ExceptHandler) -> None:
        if clause.name:
            name = clause.name
            self.bind(name, Value(types.CAUGHT))
            self._finally(lambda: self.block(clause.body), lambda: self.bind(name, UNBOUND), is_seen=False)
        else:
            self.block(clause.body)

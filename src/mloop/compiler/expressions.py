"""Translating expressions."""

import ast
import operator
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

from mloop.compiler import types
from mloop.compiler.flow import Dead, Join
from mloop.compiler.values import NONE, Value, tuple_of
from mloop.compiler.variables import Lookups
from mloop.native.ir import Word

OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.MatMult: operator.matmul,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Is: operator.is_,
    ast.Eq: operator.eq,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_NEGATED: dict[type, type] = {ast.NotEq: ast.Eq, ast.IsNot: ast.Is, ast.NotIn: ast.In}
_CONVERSIONS = {ord("s"): str, ord("r"): repr, ord("a"): ascii}


# What the syntax does, as keys of the table.
def get_slice(given: Any, start: Any, stop: Any, step: Any) -> Any:
    return given[start:stop:step]


def set_slice(given: Any, start: Any, stop: Any, step: Any, items: Any) -> None:
    given[start:stop:step] = items


def delete_slice(given: Any, start: Any, stop: Any, step: Any) -> None:
    del given[start:stop:step]


def get_method(given: Any, name: str) -> Any:
    return getattr(given, name)


def require_method(given: Any, name: str) -> None:
    getattr(given, name)


def construct(made: type, /, *given: Any, **named: Any) -> Any:
    return made(*given, **named)


def call_with_rest(callee: Any, first: tuple[Any, ...], rest: Any) -> Any:
    return callee(*first, *rest)


def list_display(*items: Any) -> list[Any]:
    return list(items)


def dict_display(*pairs: Any) -> dict[Any, Any]:
    return dict(pairs)


def concatenate(*parts: str) -> str:
    return "".join(parts)


def unpack(given: Any, count: int) -> tuple[Any, ...]:
    if len(items := tuple(given)) != count:
        raise ValueError
    return items


class Expressions(Lookups):
    @abstractmethod
    def assign(self, target: ast.expr, value: Value) -> None: ...

    @abstractmethod
    def closure(self, node: ast.Lambda | ast.FunctionDef) -> Value: ...

    def unsupported(self, node: ast.AST) -> NoReturn:
        self.refuse(f"`{ast.unparse(node).splitlines()[0][:60]}`")

    def value(self, node: ast.expr) -> Value:
        outer, self.node = self.node, node
        found: Value = getattr(self, f"_of_{type(node).__name__.lower()}", self.unsupported)(node)
        self.node = outer
        return found

    def _of_namedexpr(self, node: ast.NamedExpr) -> Value:
        self.assign(node.target, found := self.value(node.value))
        return found

    def _of_constant(self, node: ast.Constant) -> Value:
        return self.constant(node.value)

    def attribute_parts(self, node: ast.Attribute) -> tuple[Value, Value]:
        self._check_not_private(node.attr)
        return self.value(node.value), self.constant(node.attr)

    def _of_attribute(self, node: ast.Attribute, key: Any = getattr) -> Value:
        return self.apply(key, *self.attribute_parts(node))

    def _of_lambda(self, node: ast.Lambda) -> Value:
        return self.closure(node)

    # Operators

    def _of_binop(self, node: ast.BinOp) -> Value:
        return self.apply(OPERATORS[type(node.op)], self.value(node.left), self.value(node.right))

    def _of_unaryop(self, node: ast.UnaryOp) -> Value:
        given = self.value(node.operand)
        return (
            self.negation(given)
            if isinstance(node.op, ast.Not)
            else self.apply(OPERATORS[type(node.op)], given)
        )

    def _of_boolop(self, node: ast.BoolOp) -> Value:
        def settles(value: Value) -> Word:
            return self.truth(value) if isinstance(node.op, ast.Or) else self.negation(value).word

        def path(end: Join) -> Value:
            for part in node.values[:-1]:
                self.split(self.value(part), lambda single: self.leave_if(settles(single), end, single))
            return self.value(node.values[-1])

        return self.joined(path)

    def _of_compare(self, node: ast.Compare) -> Value:
        def path(end: Join) -> Value:
            left = self.value(node.left)
            for op, other in zip(node.ops, node.comparators, strict=True):
                kind = _NEGATED.get(type(op), type(op))
                if kind is ast.In:
                    found = self.apply(operator.contains, right := self._searched(other, len(node.ops)), left)
                else:
                    found = self.apply(OPERATORS[kind], left, right := self.value(other))
                found, left = self.negation(found) if type(op) in _NEGATED else found, right
                if other is not node.comparators[-1]:
                    self.leave_if(self.negation(found).word, end, found)
            return found

        return self.joined(path)

    def _searched(self, node: ast.expr, comparisons: int) -> Value:
        """What is written out only to be searched need not be built each time."""
        if comparisons == 1 and isinstance(node, ast.List):
            return self._display(node.elts, tuple)
        if (
            comparisons == 1
            and isinstance(node, ast.Set)
            and all(isinstance(e, ast.Constant) for e in node.elts)
        ):
            return self.constant(self.inference.kept(node, lambda: frozenset(ast.literal_eval(node))))
        return self.value(node)

    def test(self, node: ast.expr, otherwise: Join) -> None:
        """Go on if a condition is true, and else leave. Each way, a variable loses the types ruled out."""
        if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
            for part in node.values:
                self.test(part, otherwise)
        elif isinstance(node, ast.BoolOp):
            end = Join()
            for part in node.values[:-1]:
                rest = Join()
                self.follow(partial(self.test, part, rest), end)
                try:
                    self.arrive(rest)
                except Dead:
                    break
            else:
                self.follow(lambda: self.test(node.values[-1], otherwise), end)
            self.arrive(end)
        elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            rest = Join()
            self.follow(lambda: self.test(node.operand, rest), otherwise)
            self.arrive(rest)
        elif isinstance(node, ast.NamedExpr):
            self.value(node)
            self.test(node.target, otherwise)
        else:
            self._narrowing(node, lambda: self.leave_if(self.negation(self.value(node)).word, otherwise))

    def _narrowing(self, node: ast.expr, path: Callable[[], None]) -> None:
        subject = node.left if isinstance(node, ast.Compare) else node
        subject = subject.args[0] if isinstance(subject, ast.Call) and subject.args else subject
        key = self.variable(subject.id) if isinstance(subject, ast.Name) else None
        if key is None or key not in self.variables:
            return path()

        def narrowed(variant: Value) -> None:
            self.variables[key] = variant
            path()

        self.split(self.variables[key], narrowed)
        return None

    def branch(
        self, test: ast.expr, yes: Callable[[], Value | None], no: Callable[[], Value | None]
    ) -> Value:
        otherwise, end = Join(), Join()

        def first() -> Value | None:
            self.test(test, otherwise)
            return yes()

        self.follow(first, end)
        self.follow(self.after(otherwise, no), end)
        return self.arrive(end)

    def _of_ifexp(self, node: ast.IfExp) -> Value:
        return self.branch(node.test, lambda: self.value(node.body), lambda: self.value(node.orelse))

    def _of_subscript(self, node: ast.Subscript) -> Value:
        key = get_slice if isinstance(node.slice, ast.Slice) else operator.getitem
        return self.apply(key, *self.subscript_parts(node))

    def subscript_parts(self, node: ast.Subscript) -> list[Value]:
        part = node.slice
        places = [part.lower, part.upper, part.step] if isinstance(part, ast.Slice) else [part]
        return [self.value(each) if each else NONE for each in (node.value, *places)]

    def _of_call(self, node: ast.Call) -> Value:
        named = node.func
        callee = (
            self._of_attribute(named, get_method) if isinstance(named, ast.Attribute) else self.value(named)
        )
        if node.keywords or not node.args or not isinstance(last := node.args[-1], ast.Starred):
            return self.call(callee, *self._spread(node.args), **self._named(node.keywords))
        given, rest = self._spread(node.args[:-1]), self.value(last.value)
        if isinstance(rest.type, types.TupleOf):
            return self.call(callee, *given, *rest.items)
        if callee.known is zip and not given:
            return self.apply("zip(*)", rest)
        return self.apply(call_with_rest, callee, tuple_of(given), rest)

    def _named(self, keywords: Sequence[ast.keyword]) -> dict[str, Value]:
        found: list[tuple[str, Value]] = []
        for keyword in keywords:
            given = self.value(keyword.value)
            if keyword.arg:
                found.append((keyword.arg, given))
            elif isinstance(given.type, types.Record):
                found += [
                    (n, self.apply(operator.getitem, given, self.constant(n))) for n in given.type.names
                ]
            else:
                self.refuse("** in a call, except before a row or a dict display")
        self.require(len(dict(found)) == len(found))
        return dict(found)

    def _of_joinedstr(self, node: ast.JoinedStr) -> Value:
        return self.apply(concatenate, *map(self.value, node.values))

    def _of_formattedvalue(self, node: ast.FormattedValue) -> Value:
        given = self.value(node.value)
        if node.conversion in _CONVERSIONS:
            given = self.apply(_CONVERSIONS[node.conversion], given)
        return self.apply(
            format, given, self.value(node.format_spec) if node.format_spec else self.constant("")
        )

    # Containers

    def _spread(self, nodes: Sequence[ast.expr]) -> list[Value]:
        found: list[Value] = []
        for node in nodes:
            if not isinstance(node, ast.Starred):
                found.append(self.value(node))
            elif isinstance((given := self.value(node.value)).type, types.TupleOf):
                found += given.items
            else:
                self.refuse("* in a call, except before a tuple")
        return found

    def _display(self, nodes: Sequence[ast.expr], make: Any) -> Value:
        """Gather items in a tuple of known length for as long as that can be done, and then in a list."""
        items: list[Value] = []
        made = None
        for node in nodes:
            given = self.value(node.value) if isinstance(node, ast.Starred) else tuple_of([self.value(node)])
            may_grow = isinstance(node, ast.Starred) and self.inference.holds("tuples grow")
            if made is None and isinstance(given.type, types.TupleOf) and not may_grow:
                items += given.items
            else:
                self.apply(".extend", made := made or self.apply(list_display, *items), given)
        if made is None and make is tuple:
            return tuple_of(items)
        made = made or self.apply(list_display, *items)
        return made if make is list else self.apply(make, made)

    def _of_tuple(self, node: ast.Tuple) -> Value:
        return self._display(node.elts, tuple)

    def _of_list(self, node: ast.List) -> Value:
        return self._display(node.elts, list)

    def _of_set(self, node: ast.Set) -> Value:
        made = self._display(node.elts, set)
        # Python may make it from a frozenset, which gives another order.
        self.inference.learn("sets of unknown order")
        return made

    def _of_dict(self, node: ast.Dict) -> Value:
        made, waiting = None, []
        for key, value in zip(node.keys, node.values, strict=True):
            if key:
                waiting.append(tuple_of([self.value(key), self.value(value)]))
                continue
            self.apply(".update", made := made or self.apply(dict), tuple_of(waiting))
            other = self.value(value)
            with self.uncaught():  # Python's error is not that of a missing method.
                self.apply(".update", made, self.apply(".items", other))
            waiting = []
        if made is None:
            return self.apply(dict_display, *waiting)
        self.apply(".update", made, tuple_of(waiting))
        return made

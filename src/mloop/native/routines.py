"""Routines: native functions written in a small subset of Python.

    @native
    def count_byte(text: int, size: int, byte: int) -> int:
        found = 0
        for at in range(text, text + size):
            found += u8[at] == byte
        return found

Arguments are annotated `int`, `float` or `bool`; a result may also be `None` or a flat `tuple[...]` of those.
A variable keeps the kind of its first value. Arithmetic is the machine's (see `Function.binary`), and ints
and floats do not mix. There are assignments, `if`, `while`, `for` over a `range` with a constant step,
`break`, `continue`, `return`, `and`, `or`, `not`, `a if b else c`, `x in (a, b)`, `x in b"ab"`, and calls of
routines and of `primitives`. A global is read when the routine is compiled, and is a constant.
"""

import ast
import copy
import linecache
import operator
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from typing import Any, TypeVar, cast, overload

from mloop.native.ir import BOOL, EITHER, FLOAT, INT, Function, Module, Operand, Word, word
from mloop.native.primitives import BUILTINS, Primitive, Table

F = TypeVar("F", bound=Callable[..., Any])

_KINDS = {"int": INT, "float": FLOAT, "bool": BOOL}
SYMBOLS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.MatMult: "@",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
_FOLDED = {"+": operator.add, "-": operator.sub, "*": operator.mul, "<<": operator.lshift, "**": operator.pow}


class Routine:
    def __init__(self, source: Callable[[], str], names: Mapping[str, Any], inline: bool | None) -> None:
        self._source, self.names = source, names
        self._attributes = {None: EITHER, True: "alwaysinline", False: "noinline"}[inline]
        self.rare_name = ""

    @cached_property
    def tree(self) -> ast.FunctionDef:
        return cast(ast.FunctionDef, ast.parse(self._source()).body[0])

    def within(self, module: Module, itself: bool = False) -> Function:
        """Return the routine as a function of `module`, writing it and all that it calls if need be.

        A rare one is only a stand-in there, unless it is wanted `itself`.
        """
        if self in module.functions:
            return module.functions[self]
        tree = self.tree
        parameters = [_KINDS[cast(ast.Name, given.annotation).id] for given in tree.args.args]
        named = ast.walk(tree.returns) if tree.returns else ()
        results = [_KINDS[node.id] for node in named if isinstance(node, ast.Name) and node.id != "tuple"]

        def write(f: Function) -> None:
            f.forward(self.rare_name) if self.rare_name and not itself else _Translator(f, self).run()

        return module.function(self, tree.name, parameters, results, write, self._attributes)


RARE: dict[str, Routine] = {}


def _source_of(function: Any) -> str:
    code = function.__code__
    last = max(line or 0 for _, _, line in code.co_lines())
    lines = linecache.getlines(code.co_filename, function.__globals__)
    # The last statement may go on after its first line.
    while last < len(lines) and lines[last].startswith(" "):
        last += 1
    return "".join(lines[code.co_firstlineno - 1 : last])


@overload
def native(function: F, /) -> F: ...
@overload
def native(*, inline: bool) -> Callable[[F], F]: ...
def native(function: Any = None, /, *, inline: bool | None = None) -> Any:
    """Make a routine of a module's function. It is inlined if it is short, unless `inline` says otherwise."""
    if function is None:
        return lambda given: Routine(lambda: _source_of(given), given.__globals__, inline)
    return Routine(lambda: _source_of(function), function.__globals__, None)


def rare(function: F) -> F:
    """Make a long routine that most jobs never reach. It is compiled apart, once one does."""
    made = cast(Routine, native(inline=False)(function))
    made.rare_name = f"{function.__module__}.{function.__name__}"
    RARE[made.rare_name] = made
    return cast(F, made)


def generated(source: str, names: Mapping[str, Any], inline: bool | None = None) -> Callable[..., Any]:
    """Make a routine of the text of one `def`, whose globals are `names`."""
    return cast(Callable[..., Any], Routine(lambda: source, names, inline))


def specialized(routine: Any, **names: Any) -> Any:
    """Return a routine like this one, with other values for some of its globals."""
    made = copy.copy(routine)
    made.tree, made.names = routine.tree, {**routine.names, **names}
    return made


def call(f: Function, callee: Any, *arguments: Any) -> Any:
    """Write a call of a routine or a primitive. Return its result: a word, a tuple of words or None."""
    if isinstance(callee, Primitive):
        return callee.write(f, *arguments)
    results = f.call(callee.within(f.module), *arguments)
    return tuple(results) if len(results) > 1 else results[0] if results else None


@cache
def _method(prefix: str, kind: str) -> Callable[..., Any]:
    return cast(Callable[..., Any], getattr(_Translator, f"_{prefix}_{kind.lower()}"))


class _Translator:
    def __init__(self, f: Function, routine: Routine) -> None:
        self._f, self._routine = f, routine
        self._variables: dict[str, Word] = {}
        self._loops: list[tuple[str, str]] = []

    def run(self) -> None:
        tree = self._routine.tree
        for name, given in zip(tree.args.args, self._f.parameters, strict=True):
            self._assign(ast.Name(name.arg), given)
        self._block(tree.body)
        if not self._f.results:
            self._f.leave()

    def _block(self, statements: list[ast.stmt]) -> None:
        for node in statements:
            try:
                _method("do", type(node).__name__)(self, node)
            except Exception as error:
                error.add_note(
                    f"in the routine {self._routine.tree.name}: {ast.unparse(node).splitlines()[0]}"
                )
                raise

    def _value(self, node: ast.expr) -> Any:
        return _method("of", type(node).__name__)(self, node)

    def _assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Tuple):
            for part, field in zip(target.elts, value, strict=True):
                self._assign(part, field)
        elif isinstance(target, ast.Subscript):
            self._value(target.value).write(self._f, self._value(target.slice), value)
        elif (name := cast(ast.Name, target).id) != "_":
            if name not in self._variables:
                self._variables[name] = self._f.variable(word(value).kind)
            self._f.set(self._variables[name], value)

    def _do_pass(self, node: ast.Pass) -> None:
        pass

    def _do_expr(self, node: ast.Expr) -> None:
        self._value(node.value)

    def _do_assign(self, node: ast.Assign) -> None:
        value = self._value(node.value)
        for target in node.targets:
            self._assign(target, value)

    def _do_augassign(self, node: ast.AugAssign) -> None:
        self._assign(node.target, self._of_binop(ast.BinOp(node.target, node.op, node.value)))

    def _do_return(self, node: ast.Return) -> None:
        value = self._value(node.value) if node.value else ()
        values = value if type(value) is tuple else (value,)
        assert tuple(word(v).kind for v in values) == self._f.results, "the result is not as annotated"
        self._f.leave(values)

    def _do_if(self, node: ast.If) -> None:
        f = self._f
        yes, no, rest = f.label(), f.label(), f.label()
        f.branch(self._value(node.test), yes, no)
        f.place(yes)
        self._block(node.body)
        f.jump(rest)
        f.place(no)
        self._block(node.orelse)
        f.place(rest)

    def _loop(
        self, node: ast.While | ast.For, test: Callable[[], Operand], enter: Callable[[], None]
    ) -> None:
        f = self._f
        head, body, otherwise, rest = f.label(), f.label(), f.label(), f.label()
        f.place(head)
        f.branch(test(), body, otherwise)
        f.place(body)
        enter()
        self._loops.append((head, rest))
        self._block(node.body)
        self._loops.pop()
        f.jump(head)
        f.place(otherwise)
        self._block(node.orelse)
        f.place(rest)

    def _do_while(self, node: ast.While) -> None:
        self._loop(node, lambda: self._value(node.test), lambda: None)

    def _do_for(self, node: ast.For) -> None:
        f, given = self._f, list(map(self._value, cast(ast.Call, node.iter).args))
        start, stop, step = (0, given[0], 1) if len(given) == 1 else (*given, 1)[:3]
        assert isinstance(step, int), "the step is not a constant"
        counter = f.variable(INT)
        f.set(counter, start)

        def enter() -> None:
            self._assign(node.target, current := f.get(counter))
            f.set(counter, f.binary("+", current, step))

        self._loop(node, lambda: f.compare("<" if step > 0 else ">", f.get(counter), stop), enter)

    def _do_continue(self, node: ast.Continue) -> None:
        self._f.jump(self._loops[-1][0])

    def _do_break(self, node: ast.Break) -> None:
        self._f.jump(self._loops[-1][1])

    def _global(self, found: Any) -> Any:
        return self._f.module.table(found.data) if isinstance(found, Table) else found

    def _of_constant(self, node: ast.Constant) -> Any:
        return node.value

    def _of_name(self, node: ast.Name) -> Any:
        if node.id in self._variables:
            return self._f.get(self._variables[node.id])
        names = self._routine.names
        return self._global(names[node.id] if node.id in names else BUILTINS[node.id])

    def _of_attribute(self, node: ast.Attribute) -> Any:
        return self._global(getattr(self._value(node.value), node.attr))

    def _of_tuple(self, node: ast.Tuple) -> Any:
        return tuple(map(self._value, node.elts))

    def _of_subscript(self, node: ast.Subscript) -> Any:
        given, index = self._value(node.value), self._value(node.slice)
        return given[index] if type(given) is tuple else given.read(self._f, index)

    def _of_call(self, node: ast.Call) -> Any:
        assert not node.keywords, "arguments are given by position"
        return call(self._f, self._value(node.func), *map(self._value, node.args))

    def _of_binop(self, node: ast.BinOp) -> Any:
        symbol, left, right = SYMBOLS[type(node.op)], self._value(node.left), self._value(node.right)
        if symbol in _FOLDED and not isinstance(left, Word) and not isinstance(right, Word):
            return _FOLDED[symbol](left, right)
        return self._f.binary(symbol, left, right)

    def _of_unaryop(self, node: ast.UnaryOp) -> Any:
        f, value = self._f, self._value(node.operand)
        if isinstance(node.op, ast.Not):
            return f.negation(value)
        if isinstance(node.op, ast.Invert):
            return f.binary("^", value, -1)
        if not isinstance(value, Word):
            return -value
        return f.let(FLOAT, f"fneg {value}") if value.kind == FLOAT else f.binary("-", 0, value)

    def _of_compare(self, node: ast.Compare) -> Word:
        f, left, result = self._f, self._value(node.left), word(True)
        for op, right in zip(node.ops, map(self._value, node.comparators), strict=True):
            if isinstance(op, ast.In | ast.NotIn):
                test = word(False)
                for choice in right:
                    test = f.binary("|", test, f.compare("==", left, choice))
                test = test if isinstance(op, ast.In) else f.negation(test)
            else:
                test = f.compare(SYMBOLS[type(op)], left, right)
            result, left = test if len(node.ops) == 1 else f.binary("&", result, test), right
        return result

    def _of_boolop(self, node: ast.BoolOp) -> Word:
        f = self._f
        result, rest = f.variable(BOOL), f.label()
        for part in node.values:
            f.set(result, test := f.truth(self._value(part)))
            if part is not node.values[-1]:
                f.jump_if(test if isinstance(node.op, ast.Or) else f.negation(test), rest)
        f.place(rest)
        return f.get(result)

    def _of_ifexp(self, node: ast.IfExp) -> Word:
        f = self._f
        rest = f.label()
        with f.when(self._value(node.test)):
            value = word(self._value(node.body))
            f.set(result := f.variable(value.kind), value)
            f.jump(rest)
        f.set(result, self._value(node.orelse))
        f.place(rest)
        return f.get(result)

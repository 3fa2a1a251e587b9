"""Control flow: branches, loops and exceptions, and what variables hold where paths meet."""

import ast
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from types import FunctionType
from typing import Any, NamedTuple, NoReturn

from mloop.compiler import types, values
from mloop.compiler.source import Names
from mloop.compiler.types import Cell, Inference, Type
from mloop.compiler.values import NONE, UNBOUND, Value
from mloop.native import routines
from mloop.native.ir import Function, Module, Operand, Word

FIRST_OBSTACLE = 16
"""The reasons for falling back from this number on are indexes into `Flow.obstacles`."""

UNUSUAL = "these arguments"
"""The obstacle where an operation leaves its unusual cases to the interpreter."""

_SERIALS = count()

Variable = tuple[int, str]
Variables = dict[Variable, Value]


class Dead(Exception):
    """The code that would be written next can never run."""


class Obstacle(NamedTuple):
    file: str
    line: int
    construct: str


class Join:
    """A place further on, where several paths meet, each with a value."""

    def __init__(self) -> None:
        self.edges: list[tuple[str, Variables, Value]] = []
        self.serial = next(_SERIALS)


class Handler(NamedTuple):
    catches: tuple[type, ...]
    join: Join | None
    """None leaves it to the interpreter."""


@dataclass(eq=False)
class Frame:
    """One call of a function, or one comprehension."""

    number: int
    function: FunctionType
    """The innermost function that exists outside the compiler. It has the globals and the closure."""
    names: Names
    parent: "Frame | None" = None
    is_captured: bool = False
    exit: Join = field(default_factory=Join)
    loops: list[tuple[Join, Join]] = field(default_factory=list)
    """Where `continue` and `break` go."""
    consume: Callable[[Value], None] | None = None


class Flow:
    f: Function
    frame: Frame

    def __init__(self, inference: Inference) -> None:
        self.inference = inference
        self.module = Module()
        self.variables: Variables = {}
        self.entered: set[int] = set()
        self._foreign: frozenset[int] = frozenset()
        """The numbers of the frames that were entered outside the subroutine that is being written."""
        self.handlers: tuple[Handler, ...] = ()
        self.obstacles: list[Obstacle] = []
        self.surprises: dict[int, str] = {}
        """The reasons for falling back that new code would remove, each with its case."""
        self.place = ("", 0)
        """The file and the line of the user's code that is being translated."""
        self.node: ast.AST | None = None
        self.caller = 0
        self.exits: list[Join] = []
        """The joins that paths have left for."""
        self._visits: Counter[Hashable] = Counter()

    def site(self, purpose: str) -> int:
        """Return a number for this point in the translation, which is the same in every pass."""
        key = self.caller, self.node, purpose
        self._visits[key] += 1
        return self.inference.number((key, self._visits[key]))

    def cell(self, purpose: str) -> Cell:
        return self.inference.cell(self.site(purpose))

    def constant(self, given: Any) -> Value:
        return values.constant(self.module, given)

    def run(self, routine: Any, *arguments: Any) -> Any:
        """Call a native routine or primitive."""
        return routines.call(self.f, routine, *arguments)

    def set_variable(self, key: Variable, value: Value) -> None:
        # A subroutine hands back only the variables that it was given.
        if key[0] in self._foreign and key not in self.variables:
            self.refuse(f"assigning to {key[1]} from within a recursive function")
        self.variables[key] = value

    # Leaving the common case

    def fall_back(self) -> NoReturn:
        self.f.fall_back()
        raise Dead

    def refuse(self, construct: str) -> NoReturn:
        """Leave any record that comes this far to the interpreter, because of `construct`."""
        self.f.fall_back(FIRST_OBSTACLE + len(self.obstacles))
        self.obstacles.append(Obstacle(*self.place, construct))
        raise Dead

    def expect(self, case: str) -> None:
        """Go on only if a record has come to this case before. Its code would slow most jobs for nothing."""
        if not self.inference.holds(case):
            self.surprises[FIRST_OBSTACLE + len(self.obstacles)] = case
            self.refuse(case)

    def _handler(self, error: type) -> Join | None:
        return next((h.join for h in reversed(self.handlers) if issubclass(error, h.catches)), None)

    @contextmanager
    def uncaught(self) -> Iterator[None]:
        """Leave to the interpreter any exception of the code that is written meanwhile."""
        outer, self.handlers = self.handlers, ()
        try:
            yield
        finally:
            self.handlers = outer

    def throw(self, error: type) -> NoReturn:
        if join := self._handler(error):
            self.leave(join)
        self.fall_back()

    def fail_if(self, condition: Operand, error: type | None = None) -> None:
        """Raise `error`, which Python certainly would. Without one, fall back."""
        if error and (join := self._handler(error)):
            self.leave_if(condition, join)
        elif (test := self.f.truth(condition)).text == "true":
            self.fall_back()
        elif test.text != "false":
            self.f.fall_back_if(test)

    def require(self, condition: Operand, error: type | None = None) -> None:
        self.fail_if(self.f.negation(condition), error)

    # Branches

    def leave(self, join: Join, value: Value = NONE) -> NoReturn:
        self.f.jump(self._edge(join, value))
        raise Dead

    def leave_if(self, condition: Operand, join: Join, value: Value = NONE) -> None:
        if (test := self.f.truth(condition)).text == "true":
            self.leave(join, value)
        if test.text != "false":
            self.f.jump_if(test, self._edge(join, value))

    def _edge(self, join: Join, value: Value) -> str:
        self.exits.append(join)
        join.edges.append((label := self.f.label(), self.variables.copy(), value))
        return label

    def follow(self, path: Callable[[], Value | None], join: Join) -> None:
        """Write a path, and go to `join` if it has an end."""
        state = self.node, self.place
        with suppress(Dead):
            self.leave(join, path() or NONE)
        self.node, self.place = state

    def arrive(self, join: Join) -> Value:
        """Go on from where the paths to `join` meet."""
        f, edges = self.f, join.edges
        if not edges:
            raise Dead
        if len(edges) == 1:
            label, self.variables, value = edges[0]
            f.place(label)
            return value
        result = (0, "")
        states = [{**variables, result: value} for _, variables, value in edges]
        self.variables, slots = {}, {}
        for key in dict.fromkeys(key for state in states for key in state):
            found = [state.get(key, UNBOUND) for state in states]
            if all(_is_same(found[0], other) for other in found):
                self.variables[key] = found[0]
            elif all(key in state for state in states) or self.inference.holds(("wanted", key)):
                slots[key] = _Slot(f, types.lasting(types.union(each.type for each in found)))
        rest = f.label()
        for (label, _, _), state in zip(edges, states, strict=True):
            f.place(label)
            for key, slot in slots.items():
                slot.set(state.get(key, UNBOUND))
            f.jump(rest)
        f.place(rest)
        self.variables.update({key: slot.get() for key, slot in slots.items()})
        return self.variables.pop(result)

    def joined(self, path: Callable[[Join], Value | None]) -> Value:
        """Write a path that may also leave early for the join that it is given, and go on from there."""
        end = Join()
        self.follow(partial(path, end), end)
        return self.arrive(end)

    def after(self, join: Join, path: Callable[[], Value | None]) -> Callable[[], Value | None]:
        """Return the path that starts at `join`."""
        return lambda: self.arrive(join) and path()

    def choose(
        self,
        condition: Operand,
        yes: Callable[[], Value | None],
        no: Callable[[], Value | None] = lambda: None,
    ) -> Value:
        otherwise, end = Join(), Join()

        def first() -> Value | None:
            self.leave_if(self.f.negation(condition), otherwise)
            return yes()

        self.follow(first, end)
        self.follow(self.after(otherwise, no), end)
        return self.arrive(end)

    def switch(self, number: Word, paths: Sequence[Callable[[], Value | None]]) -> Value:
        """Take the path of that number, which must exist."""
        starts, end = [Join() for _ in paths], Join()
        for index, start in enumerate(starts):
            with suppress(Dead):
                self.leave_if(start is starts[-1] or self.f.compare("==", number, index), start)
        for start, path in zip(starts, paths, strict=True):
            self.follow(self.after(start, path), end)
        return self.arrive(end)

    def split(self, value: Value, path: Callable[[Value], Value | None]) -> Value:
        """Write `path` for each type that a value may have."""
        if not isinstance(value.type, types.Union):
            return path(value) or NONE
        if not value.type.variants:
            self.fall_back()
        return self.switch(value.word, [lambda v=variant: path(v) for variant in value.variants])

    # Loops

    def loop(self, body: Callable[[], Any]) -> NoReturn:
        """Repeat `body` until it leaves."""
        f, site = self.f, self.site("loop")
        carried: dict[Variable, Cell] = self.inference.kept(("carried", site), dict)
        slots = {}
        for key, cell in carried.items():
            cell.widen((value := self.variables.get(key, UNBOUND)).type)
            slots[key] = _Slot(f, cell.type)
            slots[key].set(value)
        f.place(head := f.label())
        self.variables.update({key: slot.get() for key, slot in slots.items()})
        before = self.variables.copy()
        body()
        for key in {**before, **self.variables}:
            value = self.variables.get(key, UNBOUND)
            if key not in carried:
                if (
                    _is_same(before[key], value)
                    if key in before
                    else not self.inference.holds(("wanted", key))
                ):
                    continue
                carried[key] = self.inference.cell((site, key))
                self.inference.changed = True
            carried[key].widen(value.type)
            if not self.inference.changed:
                slots[key].set(value)
        f.jump(head)
        raise Dead

    def repeat(self, body: Callable[[Join], Any]) -> Value:
        """Repeat `body` until it leaves for the join that it is given, and go on from there."""
        return self.joined(lambda done: self.loop(lambda: body(done)))

    def count(self, stop: Operand, body: Callable[[Word], Any]) -> None:
        """Write `body` for each number from 0 up to `stop`."""
        f = self.f
        f.set(counter := f.variable("i64"), 0)

        def step(done: Join) -> None:
            self.leave_if(f.compare(">=", index := f.get(counter), stop), done)
            f.set(counter, f.binary("+", index, 1))
            body(index)

        self.repeat(step)

    def subroutine(
        self, key: Hashable, parameters: Sequence[str], results: Sequence[str], write: Callable[[], None]
    ) -> Function:
        """Write a function of its own. An exception that leaves it falls back."""

        def apart(f: Function) -> None:
            outer = getattr(self, "f", f), self.variables, self.handlers, self._foreign
            self.f, self.variables, self.handlers, self._foreign = f, {}, (), frozenset(self.entered)
            with suppress(Dead):
                write()
            self.f, self.variables, self.handlers, self._foreign = outer

        return self.module.function(key, "user", parameters, results, apart, at_once=True)


def _is_same(a: Value, b: Value) -> bool:
    return a is b or (a.words == b.words and a.type == b.type and a.is_known == b.is_known)


class _Slot:
    def __init__(self, f: Function, kind: Type) -> None:
        self._f, self._type = f, kind
        self._variables = [f.variable(each) for each in kind.kinds]

    def set(self, value: Value) -> None:
        for pair in zip(self._variables, values.widened(self._f, value, self._type), strict=True):
            self._f.set(*pair)

    def get(self) -> Value:
        return values.from_words(self._type, map(self._f.get, self._variables))

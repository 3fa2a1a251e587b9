"""Translating what runs in a frame of its own: comprehensions, and the bodies of functions and generators."""

import ast
from collections.abc import Callable
from typing import Any

from mloop.compiler import types
from mloop.compiler.expressions import Expressions
from mloop.compiler.flow import Frame, Handler, Join
from mloop.compiler.source import Names
from mloop.compiler.values import NONE, Value, integer, tuple_of


class Scopes(Expressions):
    def _comprehension(self, node: Any, item: Callable[[], Value]) -> Value:
        clauses: list[ast.comprehension] = node.generators
        first = self.value(clauses[0].iter)
        size = None
        if isinstance(node, ast.GeneratorExp) and isinstance(first.type, types.Union):
            # Python makes the iterator now, but one of several types can be made only where it runs.
            size = self.split(first, self._fixed_size)
        elif isinstance(node, ast.GeneratorExp):
            first = self.iterator(first)
        local = frozenset(n.id for c in clauses for n in ast.walk(c.target) if isinstance(n, ast.Name))
        frame = Frame(self.site("frame"), self.frame.function, Names(local), self.frame)
        self.frame.is_captured = True
        is_short = len(clauses) == 1 and self._is_short(node)

        def nest(depth: int, consume: Callable[[Value], Any]) -> None:
            def step(given: Value, skip: Join) -> None:
                self.assign(clauses[depth].target, given)
                for condition in clauses[depth].ifs:
                    self.test(condition, skip)
                consume(item()) if depth + 1 == len(clauses) else nest(depth + 1, consume)

            def body(given: Value) -> None:
                self.joined(lambda skip: step(given, skip))

            self.each(self.value(clauses[depth].iter) if depth else first, body, is_short)

        def push(consume: Callable[[Value], Any]) -> None:
            if size:
                self.require(self.f.compare("==", size.word, self.split(first, self._fixed_size).word))
            self.within(frame, {}, lambda: nest(0, consume), lazy=True)

        return self.stream(push)

    def _is_short(self, node: Any) -> bool:
        """Say whether a comprehension is only a little arithmetic, such as that of a distance."""
        parts = [*ast.walk(node.elt)] if hasattr(node, "elt") and not node.generators[0].ifs else []
        return 0 < len(parts) < 30 and not any(isinstance(part, ast.Call) for part in parts)

    def _fixed_size(self, given: Value) -> Value:
        """Require an iterable. Return its size if that must not change under an iterator, and else 0."""
        if isinstance(given.type, types.DictOf):
            return self.apply(len, given)
        if not isinstance(given.type, types.TupleOf | types.ListOf):
            self.iterator(given)
        return integer(0)

    def within(
        self, frame: Frame, given: dict[str, Value], path: Callable[[], Value | None], lazy: bool
    ) -> Value:
        """Write a path in a new frame, up to its end or its `return`."""
        outer = self.frame, self.handlers, self.caller
        self._forget(frame)
        self.entered.add(frame.number)
        # A generator is written out once for each branch that uses it.
        frame.exit = Join()
        self.variables.update({(frame.number, name): value for name, value in given.items()})
        self.frame, self.caller = frame, frame.number
        # Python turns it into another error as it leaves a generator.
        self.handlers += (Handler((StopIteration,), None),) if lazy else ()
        self.follow(path, frame.exit)
        self.frame, self.handlers, self.caller = outer
        result = self.arrive(frame.exit)
        if not frame.is_captured:
            self._forget(frame)
        return result

    def _forget(self, frame: Frame) -> None:
        self.variables = {key: value for key, value in self.variables.items() if key[0] != frame.number}

    def _of_generatorexp(self, node: ast.GeneratorExp | ast.ListComp | ast.SetComp) -> Value:
        return self._comprehension(node, lambda: self.value(node.elt))

    def _of_listcomp(self, node: ast.ListComp) -> Value:
        return self.apply(list, self._of_generatorexp(node))

    def _of_setcomp(self, node: ast.SetComp) -> Value:
        return self.apply(set, self._of_generatorexp(node))

    def _of_dictcomp(self, node: ast.DictComp) -> Value:
        return self.apply(
            dict, self._comprehension(node, lambda: tuple_of(map(self.value, (node.key, node.value))))
        )

    def _of_yield(self, node: ast.Yield) -> Value:
        assert self.frame.consume
        self.frame.consume(self.value(node.value) if node.value else NONE)
        return NONE

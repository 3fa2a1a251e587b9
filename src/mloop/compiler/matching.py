"""Translating `match` statements."""

import ast
import operator
from collections import Counter, defaultdict
from functools import partial

from mloop.compiler import types
from mloop.compiler.expressions import get_slice
from mloop.compiler.flow import Join
from mloop.compiler.statements import Statements
from mloop.compiler.values import NONE, Value, integer

_MATCH_THEMSELVES = (bool, int, float, str, bytes, tuple, list, dict, set, frozenset)

Captures = list[tuple[str, Value]]


class Matching(Statements):
    def _do_match(self, node: ast.Match) -> None:
        subject = self.value(node.subject)

        def attempt(case: ast.match_case, otherwise: Join) -> None:
            self._match([(case.pattern, subject)], [], otherwise)
            if case.guard:
                self.test(case.guard, otherwise)
            self.block(case.body)

        def path(end: Join) -> None:
            for case in node.cases:
                self.follow(partial(attempt, case, otherwise := Join()), end)
                self.arrive(otherwise)

        self.joined(path)

    def _match(self, left: list[tuple[ast.pattern, Value]], captures: Captures, otherwise: Join) -> None:
        """Match each pattern to its value. As in Python, names are bound only once all have matched."""
        if not left:
            for name, value in captures:
                self.bind(name, value)
            return
        (pattern, subject), *rest = left
        if isinstance(pattern, ast.MatchAs):
            inner = [(pattern.pattern, subject)] if pattern.pattern else []
            named = [(pattern.name, subject)] if pattern.name else []
            self._match([*inner, *rest], [*captures, *named], otherwise)
        elif isinstance(pattern, ast.MatchOr):
            if rest and any(getattr(node, "name", None) for node in ast.walk(pattern)):
                self.unsupported(pattern)

            def path(end: Join) -> None:
                for choice in pattern.patterns:
                    self.follow(partial(self._match, [(choice, subject)], [], other := Join()), end)
                    self.arrive(other)
                self.leave(otherwise)

            self.joined(path)
            self._match(rest, captures, otherwise)
        elif isinstance(pattern, ast.MatchValue | ast.MatchSingleton):
            if isinstance(pattern, ast.MatchValue):
                found = self.apply(operator.eq, subject, self.value(pattern.value))
            else:
                found = self.apply(operator.is_, subject, self.constant(pattern.value))
            self._unless(found, otherwise)
            self._match(rest, captures, otherwise)
        else:

            def by_type(single: Value) -> None:
                self._match([*self._parts(pattern, single, otherwise), *rest], captures, otherwise)

            self.split_opened(subject, by_type)

    def _unless(self, condition: Value, otherwise: Join) -> None:
        self.leave_if(self.negation(condition).word, otherwise)

    def _parts(
        self, pattern: ast.pattern, subject: Value, otherwise: Join
    ) -> list[tuple[ast.pattern, Value]]:
        """Leave unless the subject has the pattern's shape, and return what is still to be matched."""
        if isinstance(pattern, ast.MatchClass):
            wanted = self.value(pattern.cls)
            if pattern.patterns and (len(pattern.patterns) > 1 or wanted.known not in _MATCH_THEMSELVES):
                self.unsupported(pattern)
            self.require(type(wanted.known) is type and len({*pattern.kwd_attrs}) == len(pattern.kwd_attrs))
            self._unless(self.apply(isinstance, subject, wanted), otherwise)
            with self.uncaught():
                found = [self.apply(getattr, subject, self.constant(name)) for name in pattern.kwd_attrs]
            given = [subject] * len(pattern.patterns) + found
            return list(zip([*pattern.patterns, *pattern.kwd_patterns], given, strict=True))
        kind = self.apply(type, subject).known
        if isinstance(subject.type, types.Static):
            self.refuse(f"matching a {subject.type.name}")
        if isinstance(pattern, ast.MatchSequence):
            self.leave_if(not issubclass(kind, tuple | list | range), otherwise)
            return self._items(pattern.patterns, subject, otherwise)
        assert isinstance(pattern, ast.MatchMapping)
        if pattern.rest or not all(isinstance(key, ast.Constant) for key in pattern.keys):
            self.unsupported(pattern)
        self.leave_if(kind not in (dict, Counter, defaultdict), otherwise)
        keys = [self.value(key) for key in pattern.keys]
        for key in keys:
            self._unless(self.apply(operator.contains, subject, key), otherwise)
        found = [self.apply(operator.getitem, subject, key) for key in keys]
        return list(zip(pattern.patterns, found, strict=True))

    def _items(
        self, patterns: list[ast.pattern], subject: Value, otherwise: Join
    ) -> list[tuple[ast.pattern, Value]]:
        count = len(patterns)
        star = next((i for i, each in enumerate(patterns) if isinstance(each, ast.MatchStar)), count)
        test, least = (operator.eq, count) if star == count else (operator.ge, count - 1)
        self._unless(self.apply(test, self.apply(len, subject), integer(least)), otherwise)

        def item(index: int, pattern: ast.pattern) -> tuple[ast.pattern, Value]:
            if not isinstance(pattern, ast.MatchStar):
                at = integer(index if index < star else index - count)
                return pattern, self.apply(operator.getitem, subject, at)
            stop = integer(star + 1 - count) if star + 1 < count else NONE
            rest = self.apply(list, self.apply(get_slice, subject, integer(star), stop, NONE))
            return ast.MatchAs(None, pattern.name), rest

        return [item(index, pattern) for index, pattern in enumerate(patterns)]

"""`collections.deque`, as a class that is compiled like a user's."""

from collections import deque
from typing import Any

from mloop.compiler.table import in_python
from mloop.native.primitives import fall_back


class Deque:
    __slots__ = ("_changes", "_items", "_maxlen", "_start")

    def __init__(self, maxlen: Any) -> None:
        self._items: list[Any] = []
        self._start = self._changes = 0
        self._maxlen = maxlen

    def __len__(self) -> int:
        return len(self._items) - self._start

    def __getitem__(self, index: int) -> Any:
        if not -len(self) <= index < len(self):
            raise IndexError
        return self._items[index if index < 0 else self._start + index]

    def __contains__(self, item: Any) -> bool:
        return item in self._items[self._start :]

    def __iter__(self) -> Any:
        return self._each(self._changes)

    def _each(self, changes: int) -> Any:
        for index in range(len(self) + 1):
            if self._changes != changes:
                fall_back()
            if index < len(self):
                yield self[index]

    def append(self, item: Any, /) -> None:
        self._items.append(item)
        self._changes += 1
        if self._maxlen is not None and len(self) > self._maxlen:
            self._start += 1

    def extend(self, items: Any, /) -> None:
        for item in items:
            self.append(item)

    def pop(self) -> Any:
        last = self[-1]
        self._items.pop()
        self._changes += 1
        return last

    def popleft(self) -> Any:
        first = self[0]
        self._start += 1
        self._changes += 1
        return first

    def clear(self) -> None:
        self._start = len(self._items)
        self._changes += 1


@in_python(deque)
def new_deque(iterable: Any = (), maxlen: Any = None) -> Deque:
    if maxlen is not None and (type(maxlen) is not int or maxlen < 0):
        fall_back()
    made = Deque(maxlen)
    made.extend(iterable)
    return made

"""Proving that no other code can look at an instance's attributes while they are in native memory.

A combiner, a partitioner, a reader or a thread may run between two calls, and would find them out of date.
Counting references finds them wherever they are, even in a library's native code.
"""

import gc
import sys
from collections.abc import Iterable
from types import MethodType
from typing import Any
from weakref import getweakrefcount


def _references(objects: dict[int, Any]) -> set[int]:
    """Return the counts of some objects, without the references of this dict."""
    return {count - _UNUSED for count in map(sys.getrefcount, objects.values())}


_UNUSED = max(map(sys.getrefcount, {0: []}.values()))


class Owner:
    """A task's own instance. MLoop refers to it only through this object and the given methods."""

    def __init__(self, instance: Any, methods: Iterable[object]) -> None:
        self._held = {0: instance}
        self._ours = len(
            {id(each) for each in methods if type(each) is MethodType and each.__self__ is instance}
        )
        self._admitted: list[object] = []

    @property
    def instance(self) -> Any:
        return self._held[0]

    def is_private(self) -> bool:
        """Say whether only MLoop refers to the instance."""
        # Garbage counts too, until it is collected. The youngest is the quickest to collect.
        for generation in range(3):
            if _references(self._held) != {self._ours}:
                gc.collect(generation)
        return _references(self._held) == {self._ours} and not getweakrefcount(self.instance)

    def admit(self, holder: object) -> None:
        """Count as MLoop's the references that the compiler has made since the instance was last private.

        Their holder is kept, or its end could make up for a new reference from elsewhere.
        """
        self._admitted.append(holder)
        gc.collect()
        (self._ours,) = _references(self._held)

    def keeps_to_itself(self, names: Iterable[str], held: dict[int, Any]) -> bool:
        """Say whether each of these objects has one reference, from an attribute or from another of them.

        They are all the changeable containers that the attributes lead to, and the tuples on the way. The
        caller must keep them nowhere else.
        """
        if any(id(getattr(self.instance, name, None)) in held for name in {*names} - {*vars(self.instance)}):
            return False  # It belongs to the class.
        counts = _references(held) | _references({0: vars(self.instance)})
        return counts == {1} and not any(map(getweakrefcount, held.values()))

"""Finding out whether a module's value survives the journey, since nobody wrote it with pickling in mind."""

import io
import pickle
import sys
import weakref
from collections.abc import Collection
from contextlib import suppress

from mloop.shipping.modules import ALWAYS_THERE, is_in_a_package
from mloop.shipping.pickler import Pickler, copied, expect_no_resource

_proven: set[type] = set()
"""The types of which an instance has been unpickled."""
_failed: dict[int, str] = {}
"""The problem with each living object of a library's that has had one. Finding it again may take long."""


def is_from_a_package(value: object) -> bool:
    return str(type(value).__module__).partition(".")[0] not in ALWAYS_THERE


class Trials:
    def __init__(self, in_place: set[str]) -> None:
        """`in_place` is as for a `Pickler`."""
        self._in_place = in_place
        self.anchored: set[int] = set()
        """The objects that a worker's import makes again and goes on using, such as an ORM's tables."""

    def _is_unproven(self, value: object) -> bool:
        """Raise if it must not be sent at all."""
        kind = type(value)
        if id(value) in self.anchored:
            raise pickle.PicklingError(f"its {kind.__qualname__} belongs to a class that a library manages")
        if id(value) in _failed:
            raise pickle.PicklingError(_failed[id(value)])
        if kind in _proven:
            return False
        expect_no_resource(value)
        if not is_from_a_package(value):
            _proven.add(kind)
        return kind not in _proven

    def _is_a_librarys(self, value: object) -> bool:
        home = sys.modules.get(type(value).__module__)
        return is_in_a_package(str(getattr(home, "__file__", ""))) and not isinstance(value, Collection)

    def expect_proven(self, value: object) -> None:
        if self._is_unproven(value):
            raise pickle.PicklingError("it needs a trial")

    def problem_with(self, value: object) -> str | None:
        """Return why a value cannot travel, if it cannot."""
        if id(value) in _failed:
            return _failed[id(value)]
        unproven: set[type] = set()
        pickler = Pickler(io.BytesIO(), lambda buffer: None)
        pickler.in_place = self._in_place
        pickler.vet = lambda instance: unproven.update([type(instance)] * self._is_unproven(instance))
        try:
            pickler.dump(value)
            if unproven:
                copied(value, self._in_place)
        except Exception as error:  # An object's own methods may raise anything.
            problem = f"{type(error).__name__}: {error}"
            if self._is_a_librarys(value):
                with suppress(TypeError):  # It takes no weak references.
                    weakref.finalize(value, _failed.pop, id(value), None)
                    _failed[id(value)] = problem
            return problem
        _proven.update(unproven)
        return None

"""Finding out whether a module's value survives the journey, since nobody wrote it with pickling in mind."""

import io
import pickle

from mloop.shipping.modules import ALWAYS_THERE
from mloop.shipping.pickler import Pickler, copied

_proven: set[type] = set()
"""The types of which an instance has been unpickled."""


def owns_a_resource(value: object) -> bool:
    """A copy of such an object would close or remove, when it goes, what the driver still uses."""
    return hasattr(getattr(type(value), "__del__", None), "__code__")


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
        if isinstance(value, io.TextIOWrapper):  # cloudpickle would send the file's whole text.
            raise pickle.PicklingError("it is an open file")
        if id(value) in self.anchored:
            raise pickle.PicklingError(f"its {kind.__qualname__} belongs to a class that a library manages")
        if kind in _proven:
            return False
        if owns_a_resource(value):
            raise pickle.PicklingError(f"a {kind.__qualname__} has a __del__ method")
        if not is_from_a_package(value):
            _proven.add(kind)
        return kind not in _proven

    def expect_proven(self, value: object) -> None:
        if self._is_unproven(value):
            raise pickle.PicklingError("it needs a trial")

    def problem_with(self, value: object) -> str | None:
        """Return why a value cannot travel, if it cannot."""
        unproven: set[type] = set()
        pickler = Pickler(io.BytesIO(), lambda buffer: None)
        pickler.in_place = self._in_place
        pickler.vet = lambda instance: unproven.update([type(instance)] * self._is_unproven(instance))
        try:
            pickler.dump(value)
            if unproven:
                copied(value, self._in_place)
        except Exception as error:  # An object's own methods may raise anything.
            return f"{type(error).__name__}: {error}"
        _proven.update(unproven)
        return None

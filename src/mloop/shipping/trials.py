"""Finding out whether a module's value survives the journey, since nobody wrote it with pickling in mind."""

import io
import pickle
import sys

from mloop.shipping.pickler import Pickler, copied

_proven: set[type] = set()
"""The types of which an instance has been unpickled."""


def owns_a_resource(value: object) -> bool:
    """A copy of such an object would close or remove, when it goes, what the driver still uses."""
    return hasattr(getattr(type(value), "__del__", None), "__code__")


def _is_unproven(value: object) -> bool:
    """Raise if it must not be sent at all."""
    if isinstance(value, io.TextIOWrapper):  # cloudpickle would send the file's whole text.
        raise pickle.PicklingError("it is an open file")
    if (kind := type(value)) in _proven:
        return False
    if owns_a_resource(value):
        raise pickle.PicklingError(f"a {kind.__qualname__} has a __del__ method")
    top = str(kind.__module__).partition(".")[0]
    if top in sys.stdlib_module_names or top in ("numpy", "pyarrow", "mloop"):
        _proven.add(kind)
    return kind not in _proven


def expect_proven(value: object) -> None:
    if _is_unproven(value):
        raise pickle.PicklingError("it needs a trial")


def problem_with(value: object, in_place: set[str]) -> str | None:
    """Return why a value cannot travel, if it cannot. `in_place` is as for a `Pickler`."""
    unproven: set[type] = set()
    pickler = Pickler(io.BytesIO(), lambda buffer: None)
    pickler.in_place = in_place
    pickler.vet = lambda instance: unproven.update([type(instance)] if _is_unproven(instance) else ())
    try:
        pickler.dump(value)
        if unproven:
            copied(value, in_place)
    except Exception as error:  # An object's own methods may raise anything.
        return f"{type(error).__name__}: {error}"
    _proven.update(unproven)
    return None

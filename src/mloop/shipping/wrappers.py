"""Objects into which a package has turned the user's functions, such as Numba's kernels.

A copy would be compiled again, without its cache. So a worker uses the one that its own import made.
"""

import pickle
from typing import NamedTuple

from mloop.shipping.pickler import dumps, is_picklable, wrapped_by


class Wrapper(NamedTuple):
    kind: str
    data: bytes
    """A copy, for a worker whose import makes no such object."""

    def instead_of(self, own: object) -> object:
        return own if _kind(own) == self.kind else pickle.loads(self.data)


def _kind(value: object) -> str | None:
    function = wrapped_by(value)
    # Two closures of one function may compute different things.
    if function is None or function.__closure__:
        return None
    code = function.__code__
    return f"{type(value).__qualname__} {function.__module__} {code.co_qualname} {code.co_firstlineno}"


def wrapper(value: object) -> Wrapper | None:
    """Return what stands for a value if it is such an object."""
    kind = _kind(value)
    return Wrapper(kind, dumps(value)) if kind and is_picklable(value) else None

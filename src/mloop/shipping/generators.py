"""Random generators, which must not draw the same numbers in every task.

Each job draws a seed from every generator that travels with it. Each attempt then seeds the generator from
that and from its task's number, so a seeded program repeats and a retry draws what the first attempt did.
"""

import itertools
import pickle
import random
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from xxhash import xxh3_128_digest

PYTHON: random.Random = random.random.__self__  # type: ignore[attr-defined]
"""The generator behind the functions of `random`."""
UNSEEDED = PYTHON.getstate()
"""Its state before any job file has run, since `api/loading.py` imports this module."""

_jobs = itertools.count()


class Stream(NamedTuple):
    generator: Any
    seed: bytes


def numpy_global() -> Any:
    """Return the generator behind the functions of `numpy.random`, if that is imported."""
    return getattr(sys.modules.get("numpy.random.mtrand"), "_rand", None)


def process_wide() -> list[Any]:
    return [generator for generator in (PYTHON, numpy_global()) if generator is not None]


def process_wide_states() -> list[bytes]:
    return [pickle.dumps(generator.__getstate__()) for generator in process_wide()]


def is_generator(value: object) -> bool:
    if isinstance(value, random.Random):
        return not isinstance(value, random.SystemRandom)
    numpy: Any = sys.modules.get("numpy.random")
    # A `Generator` keeps all its state in a `BitGenerator`.
    return hasattr(numpy, "RandomState") and isinstance(value, numpy.BitGenerator | numpy.RandomState)


def _draw(generator: Any) -> bytes:
    if isinstance(generator, random.Random):
        return generator.randbytes(16)
    return bytes(generator.bytes(16) if hasattr(generator, "bytes") else generator.random_raw(4))


def streams(travelling: Iterable[Any], names_random: bool) -> list[Stream]:
    """Return a job's streams. `names_random` says that its code may use the process-wide generators."""
    found = {id(generator): Stream(generator, _draw(generator)) for generator in travelling}
    for generator, state in zip(process_wide(), process_wide_states(), strict=True):
        if id(generator) not in found:
            # Otherwise a library may still draw from it, but the driver's own numbers stay as they were.
            seed = _draw(generator) if names_random else xxh3_128_digest(state + b"%d" % next(_jobs))
            found[id(generator)] = Stream(generator, seed)
    return list(found.values())


def reseed(streams: Sequence[Stream], task: str) -> None:
    for generator, seed in streams:
        number = int.from_bytes(xxh3_128_digest(seed + task.encode()))
        if isinstance(generator, random.Random):
            generator.seed(number)
        elif hasattr(generator, "set_state"):
            fresh = type(generator._bit_generator)(number)
            generator.set_state({**fresh.state, "has_gauss": 0, "gauss": 0.0})
        else:
            # With its seed sequence, from which `spawn` makes further generators.
            generator.__setstate__(type(generator)(number).__getstate__())


@contextmanager
def nothing_drawn(generators: Sequence[Any]) -> Iterator[None]:
    """Put some generators back as they were."""
    states = [generator.__getstate__() for generator in generators]
    try:
        yield
    finally:
        for generator, state in zip(generators, states, strict=True):
            generator.__setstate__(state)

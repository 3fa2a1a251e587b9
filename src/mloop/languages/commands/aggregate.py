"""`-reducer aggregate`: a key `TYPE:id` asks for one of Hadoop's aggregates, which is written under `id`."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import reduce
from operator import add

from mloop.base.errors import TaskError
from mloop.core.batch import Batch, Groups
from mloop.languages.commands.keyfields import KeyField, plain_keys
from mloop.languages.commands.stages import ordered
from mloop.languages.python.records import RecordReducer

Values = Iterator[bytes]


def java_double(number: float) -> bytes:
    """Return what Java prints for a double."""
    if not math.isfinite(number):
        return b"NaN" if math.isnan(number) else b"Infinity" if number > 0 else b"-Infinity"
    if not number or 1e-3 <= abs(number) < 1e7:
        return repr(number).encode()
    mantissa, exponent = f"{Decimal(repr(number)).normalize():E}".split("E")
    return f"{mantissa if '.' in mantissa else mantissa + '.0'}E{int(exponent)}".encode()


def _histogram(values: Values) -> bytes:
    """Describe how often the distinct values come: number, least, median, most, mean and deviation."""
    tally: Counter[bytes] = Counter()
    for value in values:
        item, tab, count = value.rpartition(b"\t")
        tally[item if tab else value] += int(count) if tab else 1
    counts = sorted(tally.values())
    mean = sum(counts) / len(counts)
    deviation = math.sqrt(_double_sum((count - mean) * (count - mean) for count in counts) / len(counts))
    whole = b"%d\t%d\t%d\t%d" % (len(counts), counts[0], counts[len(counts) // 2], counts[-1])
    return b"\t".join([whole, java_double(mean), java_double(deviation)])


def _double_sum(numbers: Iterator[float]) -> float:
    # From Python 3.12, `sum` rounds more carefully than Java does.
    return reduce(add, numbers, 0.0)


# These may be applied to their own results, so they also combine.
_ASSOCIATIVE: dict[str, Callable[[Values], bytes]] = {
    "LongValueSum": lambda values: b"%d" % sum(map(int, values)),
    "LongValueMax": lambda values: b"%d" % max(map(int, values)),
    "LongValueMin": lambda values: b"%d" % min(map(int, values)),
    "StringValueMax": max,
    "StringValueMin": min,
}
_AGGREGATES = _ASSOCIATIVE | {
    "DoubleValueSum": lambda values: java_double(_double_sum(map(float, values))),
    "UniqValueCount": lambda values: b"%d" % len(set(values)),
    "ValueHistogram": _histogram,
}
_NAMES = {name.lower().encode(): name for name in _AGGREGATES}


def _kind(key: bytes) -> str:
    kind, colon, _ = key.partition(b":")
    if not colon or kind.lower() not in _NAMES:
        raise TaskError(
            f"-reducer aggregate takes keys TYPE:id, where TYPE is one of {', '.join(_AGGREGATES)}"
        )
    return _NAMES[kind.lower()]


def _apply(kind: str, values: Values) -> bytes:
    try:
        return _AGGREGATES[kind](values)
    except ValueError as error:
        raise TaskError(f"{kind} was given a value that is not a number of its kind: {error}") from None


def _reduce(key: bytes, values: Values) -> Iterator[tuple[bytes, bytes]]:
    yield key.partition(b":")[2], _apply(_kind(key), values)


def _combine(key: bytes, values: Values) -> Iterator[tuple[bytes, bytes]]:
    if (kind := _kind(key)) in _ASSOCIATIVE:
        yield key, _apply(kind, values)
    else:
        yield from ((key, value) for value in values)


class Aggregate(RecordReducer):
    textual = True

    def __init__(self, combines: bool = False, order: Sequence[KeyField] = ()) -> None:
        super().__init__(_combine if combines else _reduce)
        self._order = order

    def reduce(self, groups: Iterator[Groups]) -> Iterator[Batch]:
        for batch in super().reduce(replace(some, keys=plain_keys(some.keys)) for some in groups):
            yield ordered(batch.keys, batch.values, self._order)

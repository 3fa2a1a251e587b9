import enum
import itertools
import random
from collections import Counter

import numpy as np
import pytest

from mloop.core import columns, hashing, keys, sort
from mloop.core.batch import Batch
from mloop.core.partition import HashPartitioner
from tests import reference
from tests.generators import KEYS, NUMBERS, Point, mixed


def groups(order):
    return [order.rows[start:stop].tolist() for start, stop in itertools.pairwise(order.offsets)]


@pytest.mark.parametrize("count", [1, 2, 300, 6000])
@pytest.mark.parametrize("kind", KEYS)
def test_sorting_and_grouping_agree_with_python(kind, count):
    rng = random.Random(count)
    found = [KEYS[kind](rng) for _ in range(count + 1)]
    column, found = keys.from_python(found)[1:], found[1:]
    rows = {}
    for row, key in enumerate(found):
        rows.setdefault(key, []).append(row)
    assert groups(sort.sort(column)) == [rows[key] for key in sorted(rows, key=reference.order)]
    assert sorted(groups(sort.group(column))) == sorted(rows.values())
    assert sort.changes(column).tolist() == [a != b for a, b in itertools.pairwise(found)]


@pytest.mark.parametrize("prefix", ["", "shared/", "p" * 50])
def test_sorting_distinct_strings_that_tie_for_many_bytes(prefix):
    rng = random.Random(1)
    found = list({prefix + "".join(rng.choices("\0a", k=rng.randrange(45))) for _ in range(30_000)})
    assert [found[row] for row in sort.sort(keys.from_python(found)).rows] == sorted(found)


def test_a_hash_depends_on_the_value_alone():
    rng = random.Random(2)
    found = NUMBERS + [mixed(rng) for _ in range(400)] + [make(rng) for make in KEYS.values()]
    hashes = {}
    for key, together in zip(found, hashing.hash_keys(keys.from_python(found)), strict=True):
        alone = hashing.hash_keys(keys.from_python([key]))[0]
        assert together == alone == hashes.setdefault(key, alone), key


@pytest.mark.parametrize(
    "make", [int, float, str, "{:040d}".format, "{:090d}".format, lambda n: (n % 90, n // 90)]
)
def test_partitions_are_even(make):
    column = keys.from_python([make(n * 16) for n in range(16_000)])
    sizes = Counter(HashPartitioner().partition(Batch(column, column), 16).tolist())
    assert sorted(sizes) == list(range(16))
    assert max(sizes.values()) < 1150


class Colour(enum.StrEnum):
    RED = "red"


@pytest.mark.parametrize(
    ("key", "plain"),
    [
        (np.int32(3), 3),
        (np.float32(0.5), 0.5),
        (np.bool_(True), True),
        (np.str_("a"), "a"),
        (np.uint64(2**64 - 1), 2**64 - 1),
        (Point(np.int8(1), "y"), (1, "y")),
        (Colour.RED, "red"),
    ],
)
def test_keys_become_plain(key, plain):
    assert repr(columns.to_python(keys.from_python([key, "z"]))) == repr([plain, "z"])


@pytest.mark.parametrize("first", ["a", 1, (1, 2)])
@pytest.mark.parametrize(
    ("key", "named"),
    [
        ([1], "list"),
        (float("nan"), "NaN"),
        ((1, float("nan")), "NaN"),
        (bytearray(b"a"), "bytearray"),
        (1j, "complex"),
    ],
)
def test_other_keys_are_refused(first, key, named):
    with pytest.raises(keys.BadKey, match=named) as refusal:
        keys.from_python([first, key])
    assert refusal.value.row == 1


def test_a_key_nested_beyond_the_limit_is_refused():
    key = 1
    for _ in range(100_000):
        key = (key,)
    with pytest.raises(keys.BadKey, match="nested more than 32"):
        keys.from_python([key])

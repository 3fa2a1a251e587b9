"""The native grouping agrees with a dict."""

import random

import pytest

from mloop.core import columns, keys
from mloop.core.batch import Batch
from mloop.core.tally import Pile, Tally


def text(chance):
    return chance.choice(["", "a" * 14, "é" * 7, "a" * 40]) + "".join(
        chance.choices("a\0b", k=chance.randrange(4))
    )


KEYS = {
    "text": text,
    "bytes": lambda chance: text(chance).encode() + b"\xff",
    "many": lambda chance: f"{chance.randrange(60_000):>{chance.choice([1, 20])}}",
    "int": lambda chance: chance.choice([-1, 0, 1]) << chance.randrange(63),
    "float": lambda chance: chance.choice([0.0, -0.0, 1.5, -1.5, 1e300]),
    "tuple": lambda chance: (text(chance), -chance.randrange(3), (None, chance.random() < 0.5)),
    "mixed": lambda chance: chance.choice([None, 0, -1, text(chance), b""]),
}


@pytest.mark.parametrize("name", KEYS)
@pytest.mark.parametrize("counted", [0, 1, 3])
def test_groups_have_their_first_key_and_their_values_in_order(name, counted):
    chance, expected, tally = random.Random(name), {}, None
    for number in range(3):
        some = [KEYS[name](chance) for _ in range(40_000 if name == "many" else 500)]
        values = [1 if number < counted else chance.random() for _ in some]
        batch = Batch(keys.from_python(some), columns.from_python(values)).slice(1, len(some))
        tally = tally or Tally(batch)
        assert tally.takes(batch)
        tally.add(batch)
        for key, value in batch.pairs():
            expected.setdefault(key, []).append(value)
    found = [pair for batch in tally.grouped(by_key=True).records() for pair in batch.pairs()]
    ordered = sorted(expected, key=keys.comparable)
    assert list(map(repr, found)) == [repr((key, value)) for key in ordered for value in expected[key]]


def test_keys_that_may_equal_those_of_another_type_are_not_taken():
    def batch(*some):
        return Batch(keys.from_python(some), columns.from_python([0] * len(some)))

    assert not Tally(batch(1)).takes(batch(1.0))
    assert not Tally(batch(1, 1.0)).takes(batch(1, 1.0))


def test_a_pools_groups_are_cut_by_the_bytes_of_their_own_values():
    pairs = [(n % 50, "x") for n in range(50_000)] + [(7, f"{n:>1000000}") for n in range(20)]
    pool = Pile()
    pool.add(Batch(*map(columns.from_python, zip(*pairs, strict=True))))
    pieces = list(pool.grouped(by_key=True).groups())
    assert max(piece.values.nbytes for piece in pieces) < 3 << 20
    assert [pair for piece in pieces for pair in piece.records().pairs()] == sorted(pairs, key=lambda p: p[0])

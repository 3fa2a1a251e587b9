"""Seeded keys and values that sit on the edges of the rules."""

import collections
import decimal
import fractions

Point = collections.namedtuple("Point", "x y")

NUMBERS = [
    0,
    1,
    -1,
    True,
    False,
    0.0,
    -0.0,
    1.0,
    2.5,
    -2.5,
    2**53,
    2**53 + 1,
    float(2**53),
    2**63,
    float(2**63),
]
NUMBERS += [2**63 - 1, -(2**63), -(2**63) - 1, 10**30, 1e30, int(1e30), 2**1030, float("inf"), float("-inf")]
STRINGS = [
    "",
    "a",
    "a\0",
    "a\0\0",
    "ab",
    "é",
    "\U0001f600",
    "\uffff",
    "\ud800",
    "abcdefgh",
    "abcdefghi",
    "x" * 70,
]


def word(rng):
    return "".join(rng.choices("ab\0é", k=rng.choice([0, 1, 2, 3, 6, 7, 8, 9, 17, 25])))


def mixed(rng, depth=0):
    kind = rng.randrange(5 if depth < 5 else 4)
    if kind == 4:
        return tuple(mixed(rng, depth + 1) for _ in range(rng.randrange(4)))
    return [None, rng.choice(NUMBERS), rng.choice(STRINGS), rng.choice([b"", b"a", b"\xff", b"a\0"])][kind]


KEYS = {
    "words": word,
    "few words": lambda rng: rng.choice(STRINGS[:8]),
    "urls": lambda rng: f"https://example.org/{'deep/' * rng.choice([0, 9])}{rng.randrange(3000)}",
    "bytes": lambda rng: rng.randbytes(rng.randrange(3)),
    "small ints": lambda rng: rng.randrange(-20, 20),
    "wide ints": lambda rng: rng.choice([-(2**63), 2**63 - 1, 0, rng.getrandbits(64) - 2**63]),
    "floats": lambda rng: rng.choice([0.0, -0.0, 1e300, -1e300, 5e-324, round(rng.gauss(0, 9), 1)]),
    "bools": lambda rng: rng.random() < 0.5,
    "one key": lambda rng: None,
    "tuples": lambda rng: (rng.randrange(9), word(rng), (rng.choice([0.0, -0.0, 1.5]), None)),
    "ragged tuples": lambda rng: tuple(rng.choices([1, 1.0, "a"], k=rng.randrange(1, 4))),
    "numbers": lambda rng: rng.choice(NUMBERS),
    "one type of each class": lambda rng: rng.choice([None, rng.randrange(9), word(rng), b"a", (1, "a")]),
    "words and ints": lambda rng: rng.choice([rng.randrange(9), word(rng), b"a"]),
    "mixed": mixed,
}

VALUES = {
    "constant": lambda rng: 1,
    "ints": lambda rng: rng.randrange(1000),
    "nearly constant": lambda rng: 1 if rng.random() < 0.999 else rng.choice([True, 1.0, 2]),
    "zeros": lambda rng: rng.choice([0.0, -0.0]),
    "tagged": lambda rng: rng.choice([("a", rng.random()), ("b", None, 2**70), ("a", word(rng))]),
    "mixed": mixed,
    "objects": lambda rng: rng.choice(
        [
            [1, (2,)],
            {"a": {1}},
            Point(1, 2),
            decimal.Decimal("1.10"),
            fractions.Fraction(1, 3),
            bytearray(b"a"),
        ]
    ),
}

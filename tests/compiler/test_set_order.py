"""Compiled code iterates over a set in CPython's order, or falls back."""

import json
import random

import pytest

from tests.compiler.evaluation import Compiled
from tests.compiler.text.fenced import FELL_BACK, SCALE, Tally

SOURCE = """
import json
OUTER = {{"x", "y", "z", "é", 5}}

def f(s, t, n):
    words = s.split(" ")
    {}
"""


def a_case(rng):
    alphabet = rng.choice(["abcdef", "abé", "aжé", "a語😀"])
    words = ["".join(rng.choices(alphabet, k=rng.randrange(10))) for _ in range(int(400 ** rng.random()))]
    document = json.dumps(rng.choice([words] * 5 + [dict.fromkeys(words)]))
    return " ".join(words), document, rng.choice([1, -1, 8, 1024, -(2**53), 2**61 // 9])


@pytest.mark.parametrize(
    ("body", "most_fallen"),
    [
        ("return list(set(words))", 0),
        ("return [w for w in frozenset(w.encode() for w in words)], list(OUTER)", 0),
        (
            "return list({(len(w) * n, w[:1] or False) for w in words}), list({len(w) * n for w in words})",
            0,
        ),
        ("seen = set(words[::2]); seen.add(t); seen.update(words); return '-'.join(seen)", 0),
        ("return [str(w) for w in set(json.loads(t))]", 0.5),
        ("return list(set(words) - set(words[::3]) - OUTER), hash((t, n))", 0.6),
        ("return list(set(words) & set(words[::3]))", 1),
        ("return list(set(dict.fromkeys(words)))", 1),
        ("return list(set(set(words)))", 1),
        ("seen = set(words); seen.discard(words[0]); seen.add(t); return list(seen)", 1),
    ],
)
def test_the_order_is_pythons(body, most_fallen):
    rng, compiled = random.Random(1), Compiled(SOURCE.format(body))
    with Tally(most_fallen) as tally:
        for _ in range(100 * SCALE):
            compiled.compare(tally, *a_case(rng))


def test_a_set_that_grows_while_it_is_iterated_falls_back():
    compiled = Compiled(SOURCE.format("seen = set(words); return [seen.add(t) for _ in seen]"))
    assert compiled("a", "a", 0) == [None]
    assert compiled("a", "b", 0) is FELL_BACK

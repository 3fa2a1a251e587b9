import numpy as np
import pytest

from mloop.tools.check.compare import by_key, first_difference


class Point:
    def __init__(self, x):
        self.x = x


def compare(a, b):
    return first_difference({"k": [a]}, {"k": [b]})


@pytest.mark.parametrize(
    "make",
    [
        lambda: float("nan"),
        lambda: np.array([[1.0, np.nan]]),
        lambda: Point([1]),
        lambda: {1, 2},
        lambda: None,
    ],
)
def test_equal_values(make):
    assert compare(make(), make()) is None


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (0.1 + 0.2, 0.3),
        (0.1 + 0.2 - 0.3, 0.0),
        ((1, {"x": [0.1 + 0.2]}), (1, {"x": [0.3]})),
        (b"7|~1.00000000001E~3", b"7|~1.0E~3"),
        (np.array([1.0000001], np.float32), np.array([1], np.float32)),
        (Point(0.1 + 0.2), Point(0.3)),
    ],
)
def test_rounding(a, b):
    assert compare(a, b).rounding


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (1, 1.0),
        (1.0, 1.000001),
        (10**15, 10**15 + 1),
        ("1000000000000", "1000000000001"),
        ("10.0.0.1", "10.0.0.10"),
        ([1], [1, 2]),
        (np.zeros(2), np.zeros((1, 2))),
        (Point(1), Point(2)),
    ],
)
def test_real_differences(a, b):
    difference = compare(a, b)
    assert not difference.rounding
    assert difference.expected != difference.found


def test_the_first_real_difference_in_key_order_beats_rounding():
    expected = {1: [0.3], "z": [1], "b": [1]}
    assert first_difference(expected, {1: [0.1 + 0.2], "z": [2]}) == ("key 'b'", "1", "no record", False)


def test_a_difference_deep_in_a_long_value_is_shown():
    a, b = ({"list": [*range(500), "x" * 400 + middle + "x" * 400]} for middle in "AB")
    where, expected, found, _ = compare(a, b)
    assert where == "key 'k', entry 'list', index 500, index 400"
    assert (expected[:2], found[:2]) == ("'A", "'B")


def test_order_within_a_key():
    a, b = by_key([(None, 1), (None, 2)]), by_key([(None, 2), (None, 1)])
    assert "in another order" in first_difference(a, b).where
    assert first_difference(a, b, ordered=False) is None

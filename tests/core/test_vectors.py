"""NumPy arrays as values, and their sums, against pickle and `sum`."""

import pickle

import numpy as np
import pytest

import mloop
from mloop.core import columns
from mloop.core.vectors import Vectors
from mloop.languages.python.aggregates import base

GRID = np.arange(6).reshape(2, 3)


def traits(array):
    flags = array.flags
    return type(array), array.dtype, array.dtype.metadata, array.shape, flags.writeable, repr(array.tolist())


@pytest.mark.parametrize(
    "array",
    [
        *(GRID.astype(code) for code in ("?", "u1", "q", "e", "d", "D", ">i4", "U2", "O", "M8[D]")),
        GRID.T,
        GRID[:, 1],
        GRID[:0],
        np.array(1.5),
        np.frombuffer(b"ab", np.uint8),
        np.zeros(2, np.dtype(float, metadata={"unit": "m"})),
        np.ma.array([1, 2], mask=[0, 1]),
    ],
)
def test_an_array_arrives_as_pickle_would_bring_it(array):
    [found] = columns.to_python(columns.from_python([array]))
    assert traits(found) == traits(pickle.loads(pickle.dumps(array, 5)))


def test_only_arrays_of_one_type_and_shape_are_vectors():
    assert Vectors.of(columns.from_python([GRID, GRID + 1])[1:]).matrix.tolist() == [[1, 2, 3, 4, 5, 6]]
    for other in (GRID.astype(float), GRID.reshape(3, 2), GRID[0], {1}):
        assert Vectors.of(columns.from_python([GRID, other])) is None


@pytest.mark.parametrize("code", ["d", "f", "i1", "?", "q"])
@pytest.mark.parametrize("shape", [(1,), (2, 3)])
def test_sums_and_means_are_those_of_adding_in_order(code, shape):
    rng = np.random.default_rng(1)
    values = list((rng.normal(size=(300, *shape)) * 40).astype(code))
    job = mloop.Job(lambda n, array: [(n % 3, (array, array))], (mloop.Sum, mloop.Mean))
    for key, (total, mean) in job.run(mloop.items(values), workers=0, split_records=70):
        expected = sum(v if code in "df" else v.astype(np.int64) for v in values[key::3])
        assert (traits(total), traits(mean)) == (traits(expected), traits(expected / 100))


@pytest.mark.parametrize("odd", [[], [0.5], [np.ones(2, "f")]])
def test_a_group_in_pieces_is_added_in_order(monkeypatch, odd):
    monkeypatch.setattr(base, "BATCH_ROWS", 1)
    values = list(np.random.default_rng(1).normal(size=(60, 2)))
    values[35:35] = odd
    for reducer, state, divisor in (
        (mloop.Sum(), lambda v: v, 1),
        (mloop.Mean(), lambda v: (v, 1), len(values)),
    ):
        pieces = (columns.from_python(map(state, values[at : at + 10])) for at in range(0, len(values), 10))
        [found] = columns.to_python(reducer.result(columns.from_python([0]), pieces))
        assert traits(found) == traits(sum(values) / divisor)

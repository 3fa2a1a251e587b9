import random

import numpy as np
import pyarrow as pa
import pytest

from mloop.base.errors import TaskError
from mloop.core import blocks, columns
from mloop.core.batch import Batch
from tests.generators import KEYS, VALUES

KINDS = list(KEYS.values()) + list(VALUES.values())


@pytest.mark.parametrize("seed", range(40))
def test_values_keep_their_types_through_joins_slices_and_blocks(seed):
    rng = random.Random(seed)
    lists = [[kind(rng) for _ in range(rng.randrange(40))] for kind in rng.choices(KINDS, k=4)]
    column = columns.concat([columns.from_python(values)[1:] for values in lists])
    expected = [value for values in lists for value in values[1:]][2:]
    block = blocks.encode(Batch(column[2:], column[2:]), compress=seed % 2)
    assert repr(columns.to_python(blocks.decode(block, "test").values)) == repr(expected)


@pytest.mark.parametrize(
    "values", [[0.0, -0.0], [1, True], [1, 1.0], ["a", b"a"], [(1, 2), (1, 3)], [[], []]]
)
def test_values_that_are_only_equal_or_are_mutable_are_not_constant(values):
    assert not columns.is_constant(columns.from_python(values))


@pytest.mark.parametrize("value", [None, True, 7, 0.5, "a", b"", ("a", 1)])
def test_one_immutable_value_is_constant(value):
    assert columns.is_constant(columns.from_python([value] * 3))


def test_any_damaged_byte_of_a_block_is_detected():
    block = bytes(blocks.encode(Batch(columns.from_python(["a", "b"]), columns.from_python([1, 2]))))
    for at in range(len(block)):
        for damaged in (block[:at], block[:at] + bytes([block[at] ^ 1]) + block[at + 1 :]):
            with pytest.raises(TaskError, match="the file is corrupt"):
                blocks.decode(damaged, "the file")


def test_a_file_of_blocks_cut_anywhere_is_detected(tmp_path):
    with open("blocks", "w+b") as file:
        size = blocks.write(file, b"first") + blocks.write(file, b"second")
        for length in reversed(range(size)):
            file.truncate(length)
            file.seek(0)
            with pytest.raises(TaskError, match="cut short"):
                list(blocks.read(file, size, "the file"))


@pytest.mark.parametrize("wrap", [bytes, lambda data: ("a", [data]), bytearray])
def test_large_rows_among_small_ones_are_not_taken_all_at_once(wrap):
    values = columns.from_python([wrap(b"x")] * 20_000 + [wrap(bytes(1 << 20))] * 40)
    pieces = list(Batch(pa.nulls(len(values)), values).in_order(np.arange(len(values))[::-1]))
    assert sum(map(len, pieces)) == len(values)
    # A slice keeps all that was taken with it.
    assert max(piece.values.get_total_buffer_size() for piece in pieces) < 6 << 20

import random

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

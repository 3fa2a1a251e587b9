"""One bzip2 file in several tasks, or on several threads."""

import bz2
import io
import random

import pytest

import mloop
from mloop.base.errors import JobFailed, TaskError
from mloop.core.uses import Uses
from mloop.formats import bzip2
from tests import reference
from tests.formats.reading import values

WITHOUT_KEYS = Uses(key=False)
TEXT = b"".join(b"%d %s\n" % (n, random.Random(n).randbytes(20).hex().encode()) for n in range(9000))
PACKED = bz2.compress(TEXT, 1)
LINES = TEXT.decode().splitlines()


@pytest.mark.parametrize("size", [9000, 40_000, 150_000])
def test_blocks_start_at_any_bit(write, size):
    assert values(write("in.bz2", PACKED), split_size=size, uses=WITHOUT_KEYS) == LINES


@pytest.mark.parametrize("seed", range(25))
def test_blocks_may_end_anywhere_in_a_line(write, seed):
    generator = random.Random(seed)
    texts = [bytes(generator.choices(b"ab\r\n", k=generator.randrange(4))) for _ in range(8)]
    path = write("in.bz2", b"".join(map(bz2.compress, texts)))
    expected = [line for _, line in reference.text_records(b"".join(texts))]
    for size in (7, 45, 100):
        assert values(path, split_size=size, uses=WITHOUT_KEYS) == expected


def test_damage_never_gives_other_lines(write):
    data = b"".join(map(bz2.compress, (b"one\n", b"two\n", b"three\n")))
    damaged = [data[:at] + bytes([data[at] ^ 0x21]) + data[at + 1 :] for at in range(len(data))]
    caught = 0
    for other in damaged + [data[:-cut] for cut in range(1, 40)]:
        try:
            assert values(write("in.bz2", other), split_size=30, uses=WITHOUT_KEYS) == ["one", "two", "three"]
        except TaskError:
            caught += 1
    assert caught > len(data)


@pytest.mark.parametrize("threads", [1, 3])
def test_the_bits_of_a_mark_may_occur_inside_a_block(threads):
    # A block lists the bytes that it has, a bit for each, so these spell a mark.
    alphabet = bytes(bit for bit in range(48) if 0x314159265359 >> (47 - bit) & 1)
    text = alphabet * 3
    data = bz2.compress(b"a") + bz2.compress(text) + bz2.compress(b"z")
    assert len(bzip2._marks(data, 0)) == 7
    for start in range(len(data)):
        found = b"".join(content for _, content in bzip2.blocks(io.BytesIO(data), start, threads))
        assert found in (b"a" + text + b"z", text + b"z", b"z", b"")
        assert start or found == b"a" + text + b"z"


def test_threads_give_the_same_text():
    assert b"".join(content for _, content in bzip2.blocks(io.BytesIO(PACKED * 3), threads=2)) == TEXT * 3


def test_only_a_job_that_ignores_offsets_is_split(write):
    write("in.bz2", PACKED)
    result = mloop.Job(lambda _, line: [(None, line)]).run("in.bz2", workers=0, split_size=50_000)
    assert [line for _, line in result] == LINES
    assert len(result.outcome.history.split_sizes) > 3
    result = mloop.Job(lambda offset, line: [(offset, line)]).run("in.bz2", workers=0, split_size=50_000)
    assert list(result) == reference.text_records(TEXT)


def test_a_failure_in_a_split_names_the_true_offset(write):
    write("in.bz2", PACKED)
    offset = TEXT.index(b"\n8000 ") + 1
    job = mloop.Job(lambda _, line: [(None, 1 / (int(line.split()[0]) - 8000))])
    with pytest.raises(JobFailed, match=rf"in\.bz2, byte {offset}\b"):
        job.run("in.bz2", workers=0, split_size=50_000)

"""Small files share a chunk, and nothing shows that they do."""

import random

import pytest

import mloop
import mloop.testing
from mloop.core import small_files
from mloop.formats.encodings import Encoding
from mloop.formats.text import TextRecords

ENDS = [b"\n", b"\r\n", b"\r"]


def some_text(chance):
    lines = [chance.choice([b"", b"one", "два".encode(), b"rare"]) for _ in range(chance.randrange(6))]
    text = b"".join(line + chance.choice(ENDS) for line in lines) + chance.choice([b"", b"last"])
    return b"\xef\xbb\xbf" * (chance.random() < 0.1) + text


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MLOOP_COMPILE", "always")
    chance, folder = random.Random(1), tmp_path / "in"
    folder.mkdir()
    for number in range(60):
        (folder / f"{number:02}.txt").write_bytes(some_text(chance))
    return folder


def places(offset, line):
    yield offset, line


def paths(offset, line):
    yield mloop.task().input_path, line


def paths_in_the_interpreter(offset, line):
    if line == "rare":
        print(end="")
        yield mloop.task().input_path, offset
    yield line, offset


@pytest.mark.parametrize("mapper", [places, paths, paths_in_the_interpreter])
def test_the_output_is_that_of_the_interpreter(mapper, folder):
    job = mloop.Job(mapper)
    assert list(job.run(folder, workers=1, split_size=1 << 20)) == list(job.run(folder, workers=0))


@pytest.mark.parametrize("bad", [b"boom", b"\xff"])
def test_an_error_names_its_own_file_and_byte(bad, folder):
    def mapper(offset, line):
        yield line, 1 // (line != "boom")

    (folder / "40.txt").write_bytes(b"fine\n" + bad)
    with pytest.raises(mloop.JobFailed, match=r"40\.txt, byte 5"):
        mloop.Job(mapper).run(folder, workers=1, split_size=1 << 20)


def test_joined_records_and_their_slices_keep_their_places():
    chance = random.Random(2)
    parts = [TextRecords(f"{number}", 0, some_text(chance), Encoding()) for number in range(50)]
    parts = [part for part in parts if part.joinable_size]
    expected = [(part.place(row), *pair) for part in parts for row, pair in enumerate(part.batch().pairs())]

    class Joining:
        joins_files, chunk_size = True, 1 << 20

    with mloop.testing.task() as task:
        chunks = (part for part in parts if not setattr(task, "input_path", part.path))
        [whole] = small_files.joined(chunks, Joining(), task)
    for start in range(len(whole)):
        some = whole.slice(start, stop := chance.randint(start + 1, len(whole)))
        found = [(some.place(row), *pair) for row, pair in enumerate(some.batch().pairs())]
        assert found == expected[start:stop]

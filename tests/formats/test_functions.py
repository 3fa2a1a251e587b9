"""Users' own readers and writers."""

import gzip
import io
import os
import zipfile
from pathlib import Path

import pytest

import mloop
from mloop.base.errors import JobFailed, Refused
from tests.support import parts

DATA = b"aaaabbbbccccdddde"
BLOCKS = [(0, b"aaaa"), (4, b"bbbb"), (8, b"cccc"), (12, b"dddd"), (16, b"e")]


def blocks(file, start, end):
    for offset in range(start + -start % 4, end, 4):
        file.seek(offset)
        yield offset, file.read(4)


blocks.splittable = True


def test_a_splittable_reader_gets_ranges(write):
    write("in", DATA)
    for size in (1, 3, 5, 99):
        result = mloop.Job(reader=blocks).run("in", workers=0, split_size=size)
        assert list(result) == BLOCKS
        assert len(result.outcome.history.split_sizes) >= len(DATA) // size // 2


def test_other_readers_get_whole_files_decompressed(write):
    write("in/a", DATA)
    write("in/b.gz", gzip.compress(DATA))
    job = mloop.Job(reader=lambda file, start, end: [((start, end), file.read())])
    assert list(job.run("in", workers=0, split_size=1)) == [((0, 17), DATA)] * 2
    assert list(mloop.Job(reader=blocks).run("in/b.gz", workers=0, split_size=1)) == BLOCKS


def test_a_reader_streams_a_compressed_file(write):
    def head(file, start, end):
        file.seek(200_000)
        yield file.tell(), file.read(4)

    # A copy would meet the missing end.
    write("in.gz", gzip.compress(b"abcd" * 1_000_000)[:-9])
    assert list(mloop.Job(reader=head).run("in.gz", workers=0)) == [(200_000, b"abcd")]


@pytest.mark.parametrize(
    "last",
    [
        lambda file: (file.seek(0), file.read()[-3:])[1],
        lambda file: (file.seek(-3, io.SEEK_END), file.read())[1],
        lambda file: os.pread(file.fileno(), 3, 400_000),
        lambda file: Path(file.name).read_bytes()[-3:],
    ],
)
def test_a_streaming_reader_may_still_use_all_of_a_file(write, last):
    write("in.gz", gzip.compress(b"abcd" * 100_000 + b"end"))
    job = mloop.Job(reader=lambda file, start, end: [(len(file.read(200_000)), last(file))])
    assert list(job.run("in.gz", workers=0)) == [(200_000, b"end")]


def test_a_reader_may_reuse_its_value_and_close_the_file(write):
    def reader(file, start, end):
        record = {}
        with io.TextIOWrapper(file) as text:
            for record["line"] in text:
                yield None, record

    result = mloop.Job(reader=reader).run(write("in", "a\nb"), workers=0)
    assert list(result) == [(None, {"line": "a\n"}), (None, {"line": "b"})]


def test_a_failing_reader_shows_its_traceback_and_place(write):
    def reader(file, start, end):
        yield 1, int(file.read(4))

    write("in", DATA)
    with pytest.raises(JobFailed, match=r"(?s)in, before byte 4.*in reader.*ValueError"):
        mloop.Job(lambda k, v: [(k, v)], reader=reader).run("in", workers=0, skip_bad_records=5)


def test_a_mapper_failing_on_a_readers_record_names_its_key(write):
    write("in", DATA)
    result = mloop.Job(lambda k, v: [(k, v[1])], reader=blocks).run("in", workers=0, skip_bad_records=1)
    assert [record.place for record in result.outcome.skipped] == ["in, the record with key 16"]


def as_text(pairs, file):
    with io.TextIOWrapper(file) as text:
        text.writelines(f"{key}={value!r}\n" for key, value in pairs)


def test_a_writer_gets_typed_pairs_and_may_close_the_file():
    mloop.Job(writer=as_text, reducers=1).run(mloop.items([(1,), "b"]), "out", workers=0, compress="gzip")
    assert gzip.decompress(parts("out")["part-00000.gz"]) == b"0=(1,)\n1='b'\n"


def test_a_writer_may_seek():
    def archive(pairs, file):
        with zipfile.ZipFile(file, "w") as members:
            for key, value in pairs:
                members.writestr(str(key), value)

    mloop.Job(writer=archive, reducers=1).run(mloop.items(["a"]), "out", workers=0)
    assert zipfile.ZipFile("out/part-00000").read("0") == b"a"


def test_failures_around_a_writer_leave_no_output():
    def careless(pairs, file):
        try:
            list(pairs)
        except Exception:
            file.write(b"fine")

    with pytest.raises(JobFailed, match=r"(?s)writing the part.*TypeError"):
        mloop.Job(writer=lambda pairs, file: file.write("text")).run(mloop.items([0]), "out", workers=0)
    with pytest.raises(JobFailed, match="ZeroDivisionError"):
        mloop.Job(lambda k, v: [(k, 1 / v)], writer=careless).run(mloop.items([0]), "out", workers=0)
    assert not Path("out").exists()


def test_functions_of_the_wrong_shape_are_refused(write):
    def yielding(pairs, file):
        yield from pairs

    with pytest.raises(Refused, match=r"must take \(file, start, end\)"):
        mloop.Job(reader=lambda file: []).run(write("in", "a"), workers=0)
    with pytest.raises(Refused, match="yields, but must write"):
        mloop.Job(writer=yielding).run("in", "out", workers=0)


def test_both_work_in_workers_and_on_stdout(write, on_local):
    write(
        "job.py",
        """
        import mloop

        def reader(file, start, end):
            yield from enumerate(file.read().split(b"--"))

        def writer(pairs, file):
            file.write(b"+".join(value for _, value in pairs))
            file.close()

        job = mloop.Job(reader=reader, writer=writer)
        """,
    )
    assert on_local("run", "job.py", write("in", "a--b")).stdout == "a+b"

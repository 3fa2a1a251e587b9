"""The members of zip and tar archives."""

import gzip
import io
import os
import tarfile
import zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mloop
from mloop.base.errors import JobFailed, Refused

MEMBERS = {
    "a.txt": b"one\ntwo",
    "__MACOSX/._a.txt": b"\0\5",
    "deep/" + "long" * 40 + ".txt.gz": gzip.compress(b"three\n"),
    "empty": b"",
    "../../outside.txt": b"four\n" * 3,
}
LINES = ["one", "two", "three", "four", "four", "four"]
KINDS = ["zip", "tar", "tar.gz", "tgz", "tar.bz2"]


def archive(kind, members=MEMBERS):
    path = f"in.{kind}"
    if kind == "zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as out:
            out.mkdir("deep")
            for name, data in members.items():
                out.writestr(name, data)
        return path
    with tarfile.open(path, {"tar": "w", "tar.bz2": "w:bz2"}.get(kind, "w:gz")) as out:
        for name, data in members.items():
            info = tarfile.TarInfo(f"./{name}")
            info.size = len(data)
            out.addfile(info, io.BytesIO(data))
    return path


def values(path, reader=None, **options):
    return [value for _, value in mloop.Job(reader=reader).run(path, workers=0, **options)]


@pytest.mark.parametrize("kind", KINDS)
def test_members_are_files_however_the_archive_is_cut(kind):
    path = archive(kind)
    for how in ({}, {"split_size": 50}, {"split_records": 2}):
        assert values(path, **how) == LINES
    assert values(path, limit=3) == LINES[:3]
    assert os.listdir() == [path]


@pytest.mark.parametrize("kind", ["zip", "tar"])
def test_tasks_share_an_archive_and_know_the_member(kind):
    job = mloop.Job(lambda offset, _: [(mloop.task().input_path, offset)])
    result = job.run(archive(kind), workers=2, split_size=100)
    assert list(result)[:2] == [(f"in.{kind}/a.txt", 0), (f"in.{kind}/a.txt", 4)]
    assert len(result.outcome.history.split_sizes) > 2
    assert result.outcome.history.statistics["skipped_members"] == 1


def test_members_of_any_format_are_chosen_by_a_pattern():
    table = pa.BufferOutputStream()
    pq.write_table(pa.table({"n": [1]}), table)
    members = {"README": b"hello", "x/a.csv": b"n\n7\n", "day=3/b.parquet": table.getvalue().to_pybytes()}
    path = archive("zip", members)
    assert values(path, mloop.Csv(members="*.csv")) == [{"n": "7"}]
    assert values(path, "parquet", input_options={"members": "*.parquet"}) == [{"n": 1, "day": "3"}]
    assert dict(mloop.Job(reader=mloop.Whole(members="README")).run(path)) == {"in.zip/README": b"hello"}
    with pytest.raises((Refused, JobFailed), match=r"no member.*\*\.tsv"):
        values(path, mloop.Csv(members="*.tsv"))


def test_whole_files_and_users_readers_get_the_archive_unless_they_ask():
    def reader(file, start, end):
        yield None, file.read(2)

    path = archive("zip", {"a": b"hello"})
    assert values(path, "whole")[0].startswith(b"PK")
    assert values(path, reader) == [b"PK"]
    reader.members = "*"
    assert values(path, reader) == [b"he"]


@pytest.mark.parametrize("kind", ["zip", "tar", "tar.gz"])
def test_a_damaged_archive_is_an_error(write, kind):
    with open(archive(kind, {"a": b"one\n", "b": b"two\n"}), "rb") as file:
        data = file.read()
    damaged = (
        [data[:-5]]
        if kind != "tar"
        else [data[:1024], data[:1030], data[:1024] + b"x" + data[1025:], data * 2]
    )
    for other in damaged:
        with pytest.raises((JobFailed, Refused), match=rf"in\.{kind} is truncated or is not a valid"):
            values(write(f"in.{kind}", other))


def test_a_link_is_never_followed(write):
    os.symlink(os.path.abspath(write("secret", "x")), "link")
    with tarfile.open("in.tar", "w") as out:
        out.add("link")
    with pytest.raises(JobFailed, match=r"(?s)in\.tar/link.*is a link"):
        values("in.tar")


@pytest.mark.parametrize("kind", ["zip", "tar", "tgz", "tar.bz2"])
@pytest.mark.parametrize(
    "how", [{}, {"encoding": "latin-1"}, {"encoding": "utf-16", "encoding_errors": "replace"}]
)
def test_an_archive_without_its_suffix_is_no_text(kind, how):
    os.rename(archive(kind), "in")
    for format in ("text", "csv", mloop.Text(delimiter=";")):
        with pytest.raises(JobFailed, match="a name that ends in"):
            values("in", format, skip_bad_records=99, **how)


@pytest.mark.parametrize("kind", ["zip", "tar", "tar.gz", "tar.xz"])
def test_archives_as_pandas_writes_them(kind):
    pd.DataFrame({"item": ["tea"]}).to_csv(f"sales.csv.{kind}", index=False)
    assert values(f"sales.csv.{kind}", "csv") == [{"item": "tea"}]

"""`mloop.fs` and `mloop fs` behave on HDFS as they do on local files."""

import errno
import os
import random
import subprocess

import pytest

import mloop
from mloop import fs
from mloop.cli import main

NAMES = ["a b", "a,b", "a#b", "a%20b", "a?b", "[a]{b}*", "'a\"", "é中", "$(a)"]


@pytest.fixture(params=["local", pytest.param("hdfs", marks=pytest.mark.hadoop)])
def folder(request, tmp_path):
    return str(tmp_path) if request.param == "local" else request.getfixturevalue("hdfs")


def write(path, data, mode="wb"):
    with fs.open(path, mode) as file:
        file.write(data)


def read(path):
    with fs.open(path, "rb") as file:
        return file.read()


def test_names_are_taken_literally(folder):
    for name in NAMES:
        write(f"{folder}/{name}", name.encode())
    listed = fs.ls(folder)
    assert [entry.path for entry in listed] == [f"{folder}/{name}" for name in sorted(NAMES)]
    assert [read(fs.qualify(entry.path)).decode() for entry in listed] == sorted(NAMES)


def test_reads_and_seeks_match_the_bytes(folder):
    chance = random.Random(1)
    data = chance.randbytes(6_000_000)
    write(f"{folder}/f", data)
    assert read(f"{folder}/f") == data
    with fs.open(f"{folder}/f", "rb") as file:
        for _ in range(40):
            start, count = chance.randrange(len(data) + 500_000), chance.choice([0, 1, 5000, 2_000_000])
            assert file.seek(start) == start
            assert file.read(count) == data[start : start + count]
        assert file.seek(-3, os.SEEK_END) == len(data) - 3
        assert file.read() == data[-3:]


def test_modes(folder):
    path = f"{folder}/f"
    write(path, b"old", "xb")
    write(path, b"", "wb")
    assert read(path) == b""
    write(path, "é\n", "a")
    write(path, "two\n", "a")
    with fs.open(path) as file:
        assert list(file) == ["é\n", "two\n"]
    assert fs.stat(path).size == 7


@pytest.mark.parametrize(
    ("act", "code"),
    [
        (lambda at: read(f"{at}/none"), errno.ENOENT),
        (lambda at: read(f"{at}/d"), errno.EISDIR),
        (lambda at: write(f"{at}/d", b""), errno.EISDIR),
        (lambda at: write(f"{at}/none/f", b""), errno.ENOENT),
        (lambda at: write(f"{at}/f", b"", "xb"), errno.EEXIST),
        (lambda at: fs.ls(f"{at}/none"), errno.ENOENT),
        (lambda at: fs.mkdir(f"{at}/f"), errno.EEXIST),
        (lambda at: fs.mkdir(f"{at}/f/sub"), errno.ENOTDIR),
        (lambda at: fs.remove(f"{at}/d"), errno.ENOTEMPTY),
        (lambda at: fs.remove(f"{at}/none"), errno.ENOENT),
        (lambda at: fs.rename(f"{at}/none", f"{at}/new"), errno.ENOENT),
        (lambda at: fs.rename(f"{at}/f", f"{at}/d"), errno.EEXIST),
        (lambda at: fs.rename(f"{at}/f", f"{at}/d/g"), errno.EEXIST),
    ],
)
def test_errors_are_those_of_os_and_lose_nothing(folder, act, code):
    fs.mkdir(f"{folder}/d")
    write(f"{folder}/f", b"f")
    write(f"{folder}/d/g", b"g")
    with pytest.raises(OSError) as raised:
        act(folder)
    assert raised.value.errno == code
    assert folder in str(raised.value)
    assert (read(f"{folder}/f"), read(f"{folder}/d/g")) == (b"f", b"g")


def test_the_command(folder, tmp_path_factory, capfd):
    here = tmp_path_factory.mktemp("here")
    (here / "books/old").mkdir(parents=True)
    for name, text in {"a #1": "one\n", "old/b": "two\n", "_SUCCESS": "hidden"}.items():
        (here / "books" / name).write_text(text)

    def run(*words):
        return main(["fs", *map(str, words)]), *capfd.readouterr()

    assert run("mkdir", f"{folder}/x/y")[0] == 0
    assert run("put", here / "books", f"{folder}/x/y")[0] == 0
    status, _, complaint = run("put", here / "books", f"{folder}/x/y")
    assert (status, complaint) == (1, f"mloop: {folder}/x/y/books: File exists\n")
    assert run("mv", f"{folder}/x/y/books", f"{folder}/shelf")[0] == 0
    assert run("cat", f"{folder}/shelf")[:2] == (0, "one\ntwo\n")
    listed = [line.split(None, 3)[::3] for line in run("ls", f"{folder}/shelf")[1].splitlines()]
    assert listed == [
        ["6", f"{folder}/shelf/_SUCCESS"],
        ["4", f"{folder}/shelf/a #1"],
        ["-", f"{folder}/shelf/old/"],
    ]
    assert run("get", f"{folder}/shelf", here / "back")[0] == 0
    assert (here / "back/old/b").read_text() == "two\n"
    assert run("cat", f"{folder}/sh*/{{a*,old/?}}")[:2] == (0, "one\ntwo\n")
    assert "matches no file" in run("rm", f"{folder}/shelf/z*")[2]
    assert "no directory" in run("put", here / "books/old/b", f"{folder}/new/")[2]
    assert run("rm", f"{folder}/shelf")[0] == 1
    assert run("rm", "-r", f"{folder}/shelf", f"{folder}/x")[0] == 0
    assert fs.ls(folder) == []


@pytest.mark.hadoop
def test_a_name_that_hdfs_cannot_hold_is_explained(hdfs, tmp_path, capfd):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/12:00").touch()
    assert main(["fs", "put", str(tmp_path / "logs"), hdfs]) == 1
    assert (
        capfd.readouterr().err
        == f"mloop: {fs.qualify(hdfs)}/logs/12:00: HDFS does not allow a colon in a name\n"
    )
    assert fs.ls(hdfs) == []


@pytest.mark.hadoop
def test_hadoops_own_client_agrees(hdfs):
    write(f"{hdfs}/é f", b"from mloop")
    assert subprocess.check_output(["hdfs", "dfs", "-cat", f"{hdfs}/*"]) == b"from mloop"


@pytest.mark.hadoop
def test_a_private_folder_keeps_other_users_out(hdfs, monkeypatch):
    fs.mkdir(f"{hdfs}/open/private", private=True)
    with monkeypatch.context() as patch:
        patch.setenv("HADOOP_USER_NAME", "someone")
        assert len(fs.ls(f"{hdfs}/open")) == 1
        with pytest.raises(PermissionError):
            fs.ls(f"{hdfs}/open/private")


@pytest.mark.hadoop
def test_an_input_is_not_overwritten_under_the_namenodes_other_name(hdfs):
    fs.mkdir(f"{hdfs}/out", private=True)
    mloop.Job().run(mloop.items("a"), f"{hdfs}/out", workers=0)
    mode = subprocess.run(["hdfs", "dfs", "-stat", "%a", f"{hdfs}/out"], capture_output=True, text=True)
    assert mode.stdout.strip() == "700"
    alias = fs.qualify(f"{hdfs}/out/part-00000").replace("127.0.0.1", "localhost")
    assert "localhost" in alias
    with pytest.raises(mloop.Refused, match="holds the input"):
        mloop.Job().run(alias, f"{hdfs}/out", overwrite=True, workers=0)


@pytest.mark.hadoop
@pytest.mark.parametrize(
    ("output", "options", "cause"),
    [
        ("at-05:00/out", {}, "colon"),
        ("file/out", {}, "not a directory"),
        ("out", {"engine": "hadoop", "properties": {"mapred.output.compress": "true"}}, "see --compress"),
        (
            "out",
            {"engine": "hadoop", "properties": {"textinputformat.record.delimiter": ";"}},
            "--java-reader",
        ),
    ],
)
def test_what_would_fail_late_or_be_ignored_is_refused(hdfs, output, options, cause):
    fs.open(f"{hdfs}/file", "w").close()
    with pytest.raises(mloop.Refused, match=f"(?i){cause}"):
        mloop.Job().run(mloop.items("a"), f"{hdfs}/{output}", **options)
    assert len(fs.ls(hdfs)) == 1

"""`mloop.fs` and `mloop fs` on this machine's files."""

import glob
import os
import random
from pathlib import Path

import pytest

from mloop import fs
from mloop.cli import main


@pytest.fixture
def books(write):
    for name in ("books/a.txt", "books/old/b.txt", "books/_notes"):
        write(name, name)
    os.mkdir("books/empty")


def contents(folder):
    return {str(p.relative_to(folder)): p.is_file() and p.read_text() for p in Path(folder).rglob("*")}


def test_walk(books):
    found = [(entry.path.removeprefix("books/"), entry.is_dir) for entry in fs.walk(Path("books"))]
    assert found == [
        ("_notes", False),
        ("a.txt", False),
        ("empty", True),
        ("old", True),
        ("old/b.txt", False),
    ]
    assert list(fs.walk("books/a.txt")) == [fs.stat("books/a.txt")]
    with pytest.raises(FileNotFoundError):
        fs.walk("absent")


def test_glob_agrees_with_pythons(write, tmp_path):
    rng = random.Random(5)
    for _ in range(60):
        folders = rng.choices(["a", "b", "ab", ".h"], k=rng.randrange(3))
        write("/".join(["t", *folders, rng.choice(["a.x", "b.y", "c", ".d"])]), "")
    for _ in range(400):
        names = rng.choices(["*", "**", "a", "a*", "?", "[ab]*", "[!a]", ".*", "c"], k=rng.randrange(3))
        last = rng.choice(["*", "*.x", "c", "?", ".*", "a*/", "b/"])
        pattern = "/".join([rng.choice(["t", "./t", "*", f"{tmp_path}/t"]), *names, last])
        expected = {os.path.normpath(path) for path in glob.glob(pattern, recursive=True)}
        assert sorted(map(os.path.normpath, fs.glob(pattern))) == sorted(expected), pattern


def test_glob_takes_braces_and_names_that_look_like_patterns(books, write):
    write("[x]/y", "")
    assert fs.glob("books/{old/*,a.txt,absent}") == ["books/a.txt", "books/old/b.txt"]
    assert fs.glob("[x]/*") == fs.glob("[x]/y") == ["[x]/y"]
    assert fs.glob("absent/*") == fs.glob("books/a.txt/*") == []


@pytest.mark.parametrize("copy", [fs.copy, fs.put, fs.get, lambda *paths: main(["fs", "cp", *paths])])
def test_copies_go_to_a_new_name_or_into_a_directory(books, copy):
    copy("books", "new")
    assert contents("new") == contents("books")
    copy("books/**/*.txt", "new/empty")
    assert contents("new/empty") == {"a.txt": "books/a.txt", "b.txt": "books/old/b.txt"}


@pytest.mark.parametrize(
    ("source", "target", "error"),
    [
        ("books/a.txt", "books/_notes", "File exists"),
        ("books/**/*.txt", "books/old", "File exists"),
        ("{books,more}/a.txt", "books/empty", "File exists"),
        ("books/{a.txt,typo}", "books/empty", "books/typo does not exist"),
        ("books/*", "new", "new is no directory"),
        ("books", "books/old", "into itself"),
        ("more", "new", "more/pipe is a named pipe"),
        ("circle", "new", "link to a directory that contains it"),
    ],
)
def test_a_copy_that_is_refused_changes_nothing(books, write, source, target, error):
    write("more/a.txt", "")
    os.mkfifo("more/pipe")
    os.mkdir("circle")
    os.symlink(".", "circle/again")
    before = contents(".")
    with pytest.raises(OSError, match=error):
        fs.copy(source, target)
    assert contents(".") == before


def test_put_and_get_refuse_swapped_arguments():
    with pytest.raises(OSError, match="put copies from this machine"):
        fs.put("hdfs:///books", "books")
    with pytest.raises(OSError, match="get copies to this machine"):
        fs.get("books", "hdfs:///books")


def test_the_command_lists_a_tree_and_prints_what_a_job_would_read(books, capfd):
    assert main(["fs", "ls", "-R", "books"]) == 0
    assert capfd.readouterr().out.split()[3::4] == [e.path + "/" * e.is_dir for e in fs.walk("books")]
    assert main(["fs", "cat", "books"]) == 0
    assert capfd.readouterr().out == "books/a.txtbooks/old/b.txt"

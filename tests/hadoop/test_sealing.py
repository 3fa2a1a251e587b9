"""Closing a file on HDFS waits for the NameNode to seal it, and not for the library to notice."""

import random
import threading

import pytest

from mloop import fs
from mloop.fs import hdfs_files
from mloop.fs.hdfs import create_as

pytestmark = pytest.mark.hadoop


def read(path):
    with fs.open(path, "rb") as file:
        return file.read()


def put(path, data, mode="wb"):
    with fs.open(path, mode) as file:
        file.write(data)


def test_a_closed_file_is_sealed_and_can_be_renamed_and_read(hdfs, monkeypatch):
    """The library's threads are held back, so that only MLoop's own way can end the wait."""
    close, release = hdfs_files._Stream.close, threading.Event()
    monkeypatch.setattr(hdfs_files._Stream, "close", lambda stream: (close(stream), release.wait(60)))
    create_as(hdfs, {"dfs.blocksize": str(1 << 20)})
    try:
        for number, size in enumerate([1, 500, 70_000, 1 << 20, (2 << 20) + 1, 3 << 20] * 4):
            put(f"{hdfs}/_{number}", data := random.Random(number).randbytes(size))
            fs.rename(f"{hdfs}/_{number}", f"{hdfs}/{number}")
            assert read(f"{hdfs}/{number}") == data
        assert len(hdfs_files._sealing) >= 24
    finally:
        release.set()


def test_it_can_be_replaced_or_added_to_at_once(hdfs):
    for number in range(3):
        put(path := f"{hdfs}/{number}", b"old")
        put(path, b"new")
        fs.rename(path, path := f"{path}-moved")
        for data in (b"", b"er"):
            put(path, data, "ab")
        assert read(path) == b"newer"


def test_a_close_that_fails_is_an_error(hdfs):
    fs.mkdir(f"{hdfs}/folder")
    file = fs.open(f"{hdfs}/folder/pairs", "wb")
    file.write(b"pairs")
    fs.remove(f"{hdfs}/folder", recursive=True)
    with pytest.raises(OSError, match="pairs"):
        file.close()

"""A transient file can be read whole as soon as it is closed, though HDFS may not have sealed it."""

import random
import threading

import pytest

from mloop import fs
from mloop.fs import hdfs_files, hdfs_settings, transient

pytestmark = pytest.mark.hadoop


def read(path):
    with fs.open(path, "rb") as file:
        return file.read()


def test_it_can_be_renamed_and_read_at_once(hdfs):
    for number, size in enumerate([0, 1, 500, 70_000, 3 << 20] * 4):
        data = random.Random(number).randbytes(size)
        with transient.create(f"{hdfs}/_{number}") as file:
            file.write(data)
        fs.rename(f"{hdfs}/_{number}", f"{hdfs}/{number}")
        assert read(f"{hdfs}/{number}") == data


def test_only_a_transient_file_does_not_wait_for_the_seal(hdfs, monkeypatch):
    close, release, sealed = hdfs_files._Stream.close, threading.Event(), []

    def slowly(stream):
        close(stream)
        release.wait(60)
        sealed.append(stream)

    monkeypatch.setattr(hdfs_files._Stream, "close", slowly)
    with transient.create(f"{hdfs}/pairs") as pairs:
        part = fs.open(f"{hdfs}/part", "wb")
        pairs.write(b"pairs")
    assert (read(f"{hdfs}/pairs"), sealed) == (b"pairs", [])
    part.write(b"part")
    threading.Timer(0.7, release.set).start()
    part.close()
    assert release.is_set()


@pytest.mark.parametrize(("site", "is_early"), [({}, True), ({"dfs.ha.namenodes.main": "a,b"}, False)])
def test_it_waits_for_the_seal_where_a_standby_could_take_over(site, is_early, monkeypatch):
    monkeypatch.setattr(hdfs_settings, "_of_task", site)
    monkeypatch.setattr(fs, "open", lambda *_: hdfs_files.TRANSIENT.get())
    assert transient.create("hdfs://main/pairs") is is_early


def test_a_close_that_fails_is_an_error(hdfs):
    fs.mkdir(f"{hdfs}/folder")
    file = transient.create(f"{hdfs}/folder/pairs")
    file.write(b"pairs")
    fs.remove(f"{hdfs}/folder", recursive=True)
    with pytest.raises(OSError, match="pairs"):
        file.close()

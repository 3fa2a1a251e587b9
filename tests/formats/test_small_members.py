"""An archive's small members share chunks, as small files do."""

import zipfile

import pytest

import mloop
from mloop.base.errors import JobFailed


def test_members_keep_their_offsets_and_their_names_in_errors(tmp_path, monkeypatch):
    def mapper(offset, line):
        yield offset, int(line)

    monkeypatch.setenv("MLOOP_COMPILE", "always")
    with zipfile.ZipFile(path := tmp_path / "in.zip", "w") as archive:
        for n in range(10, 30):
            archive.writestr(f"{n}.txt", f"{n}\n1")
    expected = [pair for n in range(10, 30) for pair in ((0, n), (3, 1))]
    assert list(mloop.Job(mapper).run(path, workers=0)) == expected
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("bad.txt", "1\nx\n")
        archive.writestr("last.txt", "1\n")
    with pytest.raises(JobFailed, match=r"in\.zip/bad\.txt, byte 2"):
        mloop.Job(mapper).run(path, workers=0)

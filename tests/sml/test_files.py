"""The custom reader, and Fs."""

import gzip
import re
from pathlib import Path

import pytest

from mloop.base.errors import JobFailed

pytestmark = pytest.mark.sml

TEXT = b"\xef\xbb\xbfone\r\n\r\ntwo\rthree\n\n\0\xff\nlast"
TOUR = [
    "same\ttrue",
    "first\tone\\n",
    "ls\ta b/,bytes:200000,lines:8",
    "recent\ttrue",
    "full\tkept",
    "exists\tfalse,false,true",
    "absent\ttrue",
]


@pytest.mark.parametrize("style", ["lines", "set then test", "false with last"])
@pytest.mark.parametrize("split_size", [1, 5, 1000])
def test_a_line_reader_agrees_with_the_text_format(run_sml, style, split_size):
    expected = list(run_sml("files.sml", TEXT, {}))
    assert len(expected) == 7
    assert list(run_sml("files.sml", TEXT, {"read": style}, split_size=split_size)) == expected


def test_lines_across_blocks(run_sml):
    block = 1 << 17
    data = b"a" * (block - 1) + b"\r\n" + b"b" * (3 * block) + b"\n" + b"some words\n" * 100_000
    assert list(run_sml("files.sml", data, {"read": "lines"})) == list(run_sml("files.sml", data, {}))


def test_bytes_read_include_the_line_end(run_sml):
    assert [int(size) for _, size in run_sml("files.sml", TEXT, {"read": "sizes"})] == [8, 2, 4, 6, 1, 3, 4]


def test_fixed_size_records(run_sml):
    data = bytes(range(20))
    expected = [(b"%d" % start, data[start : start + 3]) for start in range(0, 20, 3)]
    assert list(run_sml("files.sml", data, {"read": "fixed"}, split_size=4)) == expected


def test_the_mapper_sees_what_the_set_up_stored(run_sml, write):
    write("in/a", "A:\n1\n2\n")
    write("in/b.gz", gzip.compress(b"B:\n3\nbad\n4\n"))
    result = run_sml("files.sml", Path("in"), {"read": "header"}, skip_bad_records=1)
    assert [value for _, value in result] == [b"A:1", b"A:2", b"B:3", b"B:4"]
    assert result.counters["set up"] == 2


def test_a_failing_reader_names_its_offset(run_sml):
    with pytest.raises(JobFailed, match=r"in\.txt, byte 5: mloop_read raised Fail: unreadable"):
        run_sml("files.sml", b"good\nbad\n", {"read": "fail"})


def test_a_failure_names_the_readers_record(run_sml):
    with pytest.raises(JobFailed, match=r"in\.txt, the record with key '5': mloop_map raised"):
        run_sml("files.sml", b"good\nbad\n", {"read": "lines"})


def test_fs(run_sml, tmp_path):
    folder = tmp_path / "tour #1"
    result = run_sml("files.sml", b"once\n", {"tour": str(folder)})
    assert [b"\t".join(pair).decode() for pair in result] == TOUR
    assert {path.name: path.read_text() for path in folder.iterdir()} == {
        "lines": "one\ntwo\n",
        "unclosed": "kept",
    }


def test_an_uncaught_fs_error_names_the_path(run_sml, tmp_path):
    path = str(tmp_path / "absent")
    with pytest.raises(JobFailed, match=f"SysErr: .*No such file.*{re.escape(path)}"):
        run_sml("files.sml", b"open\n", {"path": path})


@pytest.mark.parametrize("workers", [0, 1])
def test_top_level_declarations_read_side_files(run_sml, write, workers):
    side = write("elsewhere/side.txt", "side:")
    result = run_sml("files.sml", b"x\n", {"side": "side.txt"}, files=[side], workers=workers)
    assert list(result) == [(b"0", b"side:x")]

"""Which files an input names: each is read, or counted as skipped, or the input is refused."""

import json
import os
import re
import socket
from pathlib import Path

import pytest

import mloop
from mloop.base.options import Options
from mloop.driver import listing
from tests.support import EXAMPLES


@pytest.fixture
def tree(write):
    return lambda *names: [write(name, "" if name.endswith("$") else "x\n") for name in names]


def listed(*paths):
    listings = listing.list_inputs(paths, Options()).values()
    return [file.path for files in listings for file in files], listing.skipped(listings)


def test_partitions_are_read_and_hidden_names_are_counted(tree):
    read = ["in/_day=1/_hour=2/a", "in/b"]
    tree(
        *read, "in/_errors/part-00000", "in/.c", "in/d._COPYING_", "in/_SUCCESS", "in/.b.crc", "in/e_$folder$"
    )
    assert listed("in") == (read, ["in/.c", "in/_errors", "in/d._COPYING_"])
    assert listed("in/*") == listed("in/**/*") == listed("in")
    assert listed("in/_day=*/*") == (read[:1], [])


def test_a_hidden_name_is_read_if_it_is_asked_for(tree):
    tree("in/a", "in/_errors/b", "in/_c.txt")
    assert listed("in/_errors") == (["in/_errors/b"], [])
    assert listed("in/_*") == (["in/_c.txt", "in/_errors/b"], [])
    assert listed("in", "in/_errors", "in/_c.txt")[1] == []


def test_the_summary_counts_skipped_files(tree, on_local):
    tree("in/a", "in/_b", "in/_SUCCESS")
    shown = on_local("run", EXAMPLES / "wordcount.py", "in", "--summary", "summary.json").stderr
    assert "1 hidden file: in/_b" in shown
    assert json.loads(Path("summary.json").read_text())["statistics"]["skipped_files"] == 1


@pytest.mark.parametrize(
    ("pattern", "complaint"),
    [
        ("in/{a,typo}", "in/typo does not exist"),
        ("in/{a,b}/*.{txt,csv}", "in/b/*.csv matches no file"),
        ("in/{a,{b,c}}/x.txt", "in/c/x.txt does not exist"),
        ("in/{c,d}", "in/{c,d} matches no file"),
    ],
)
def test_each_choice_in_braces_must_match(tree, pattern, complaint):
    tree("in/a/x.txt", "in/a/x.csv", "in/b/x.txt")
    with pytest.raises(mloop.Refused, match=re.escape(complaint)):
        listed(pattern)


@pytest.mark.parametrize("given", ["in", "in/*"])
@pytest.mark.parametrize("kind", ["named pipe", "socket", "device"])
def test_what_is_not_a_file_is_refused(tree, given, kind):
    tree("in/a")
    if kind == "socket":
        with socket.socket(socket.AF_UNIX) as server:
            server.bind("in/odd")
    else:
        os.symlink("/dev/zero", "in/odd") if kind == "device" else os.mkfifo("in/odd")
    with pytest.raises(mloop.Refused, match=f"input in/odd is a {kind}, not a file"):
        mloop.Job().run(given, workers=0)


def test_files_whose_size_says_nothing():
    assert list(mloop.Job().run("/dev/null", workers=0)) == []
    assert list(mloop.Job().run("/proc/sys/kernel/ostype", workers=0)) == [(0, "Linux")]


@pytest.mark.parametrize(
    ("log", "data", "kind"),
    [
        ("_delta_log/0.json", "lake/t", "Delta"),
        (".hoodie/hoodie.properties", "lake/t", "Hudi"),
        ("metadata/v1.metadata.json", "lake/t/data", "Iceberg"),
    ],
)
def test_a_table_with_deleted_rows_is_refused_by_name(tree, log, data, kind):
    tree(f"lake/t/{log}", file := f"{data}/day=1/a.parquet")
    for given in ("lake", "lake/t/", data, f"{data}/day=1", f"{data}/*/*.parquet", "lake/**/*.parquet"):
        with pytest.raises(mloop.Refused, match=f"lake/t/? is an? {kind} table"):
            listed(given)
    assert listed(file)[0] == [file]
    assert listed(f"lake/t/{os.path.dirname(log)}")[0] == [f"lake/t/{log}"]


def test_a_hive_table_with_deletions_is_refused_and_lookalikes_are_not(tree):
    tree("t/delete_delta_0000002_0000002_0000/bucket_00000", "u/data/a", "u/metadata/about.json")
    with pytest.raises(mloop.Refused, match="transactional Hive table"):
        listed("t")
    assert listed("u", "u/data")[0] == ["u/data/a", "u/metadata/about.json", "u/data/a"]

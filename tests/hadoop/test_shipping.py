"""Finding what a job imports, and keeping it by content."""

import os
import subprocess
import sys
import time
import zipfile

import pytest

from mloop import fs
from mloop.base.errors import Refused
from mloop.base.options import Options
from mloop.engines.hadoop import properties, shuffle
from mloop.shipping import store
from mloop.shipping.imports import Imports
from mloop.shipping.layers import DAY, files_layer


def test_imports_are_followed_into_functions_and_packages(write, tmp_path, monkeypatch):
    write("first.py", "import json\ndef f():\n    from pack.sub import inner\n    import absent")
    write("pack/__init__.py", "")
    write("pack/table.csv", "")
    write("pack/unreached.py", "import pytest")
    write(
        "pack/sub/inner.py", "from ..sibling import name\nimport importlib\nimportlib.import_module('named')"
    )
    write("pack/sibling.py", "import rich.cells, loose.deep.leaf")
    write("loose/deep/leaf.py", "def broken(:")
    for name in (
        "data.bin",
        "deep/data.json",
        "deep/tables/a.csv",
        "deep/other.py",
        "deep/app/b.py",
        "deep/app/c",
    ):
        write(f"loose/{name}", "")
    write("named.py", "import first")
    write("unrelated.py", "")
    monkeypatch.syspath_prepend(tmp_path)
    imports = Imports(codes=[compile("lambda: __import__('first')", "job", "eval")])
    assert sorted(imports.files) == [
        *("first.py", "loose/deep/data.json", "loose/deep/leaf.py", "loose/deep/tables/a.csv", "named.py"),
        *("pack/__init__.py", "pack/sibling.py", "pack/sub/inner.py", "pack/table.csv", "pack/unreached.py"),
    ]
    assert imports.installed == {"rich"}
    assert not {"first", "pack", "loose"} & sys.modules.keys()


def test_unpacked_bytecode_is_used_whatever_the_files_times(write, tmp_path):
    with zipfile.ZipFile(
        files_layer("code", {"m.py": write("m.py", "print('packed')")}).build(tmp_path)
    ) as layer:
        layer.extractall("node")
    write("node/m.py", "print('compiled again')")
    assert subprocess.check_output([sys.executable, "-c", "import m"], cwd="node") == b"packed\n"


def test_a_layer_is_sent_once_for_each_content_and_dropped_when_long_unused(write, tmp_path):
    def upload(content):
        layer = files_layer("code", {"m.py": write("m.py", content)})
        return fs.stat(store.upload([layer], str(tmp_path / "store"))["code"])

    first, second = upload("a = 1"), upload("a = 2")
    assert first.path != second.path
    assert upload("a = 1") == first
    for path in (tmp_path / "store").iterdir():
        os.utime(path, (0, time.time() - 31 * DAY))
    assert upload("a = 2").modified < time.time() - 30 * DAY
    assert not fs.exists(first.path)


def test_blocks_return_in_input_order_from_hadoops_sort(monkeypatch):
    monkeypatch.setattr(shuffle, "PIECE_BYTES", 4)
    monkeypatch.setattr(shuffle.protocol, "block_header", lambda partition, key, size: key)
    records, sent = [], []
    for split in (1, 255, 256):
        sender = shuffle.BlockSender(lambda key, value=b"": records.append((key, value)), split.to_bytes(4))
        for number in range(300):
            sent.append(f"{split}-{number}".encode() * (1 + number % 3))
            sender(0, memoryview(sent[-1]))
        sender.sign(f"attempt {split}")
    signed = []
    assert list(shuffle.received(sorted(records, key=lambda record: record[0]), signed)) == sent
    assert signed == ["attempt 1", "attempt 255", "attempt 256"]


def test_a_container_holds_the_heap_and_the_worker():
    site = {"mapreduce.map.java.opts": "-Xmx6g -XX:+UseG1GC", "mapreduce.reduce.memory.mb": "16000"}
    options = Options().updated({"memory": "2G", "properties": ["mapreduce.map.java.opts=-Xmx1g"]})
    settings = properties.for_job("job", options, site, 128 << 20)
    flags = settings["mapreduce.map.java.opts"].split()
    assert flags[-1] == "-Xmx1g"
    assert [flag for flag in flags if flag.endswith("GC")] == ["-XX:+UseG1GC"]
    assert 1024 + 2048 < int(settings["mapreduce.map.memory.mb"]) < 6144
    assert settings["mapreduce.reduce.memory.mb"] == "16000"


@pytest.mark.parametrize(
    "name", ["mapreduce.job.reduces", "mapred.reduce.tasks", "mapreduce.pipes.executable"]
)
def test_a_property_that_would_break_the_job_is_refused(name):
    with pytest.raises(Refused, match=name):
        properties.check(Options(properties={name: "1"}))

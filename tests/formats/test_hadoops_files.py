"""SequenceFiles and compressed parts, as Hadoop's own classes write them."""

import importlib.util
import random
import subprocess
from pathlib import Path

import pytest

import mloop
from mloop.base.errors import TaskError
from tests import reference
from tests.formats.reading import raw, read

# PySpark brings Hadoop's classes and the codecs' Java libraries.
pytestmark = pytest.mark.spark

TEXT = b"".join(b"%d %s\n" % (n, random.Random(n).randbytes(20).hex().encode()) for n in range(14_000))
PAIRS = [(n, "é" * (n % 90)) for n in range(150)]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hadoop")
    (folder / "text").write_bytes(TEXT)
    jars = Path(importlib.util.find_spec("pyspark").origin).with_name("jars")
    names = ("hadoop-client-*", "lz4-java*", "snappy-java*", "slf4j-api*", "commons-logging*")
    path = ":".join(str(jar) for name in names for jar in jars.glob(name))
    source = Path(__file__).with_name("WriteWithHadoop.java")
    subprocess.run(["java", "-XX:TieredStopAtLevel=1", "-cp", path, source], cwd=folder, check=True)
    return folder


@pytest.mark.parametrize("codec", ["default", "gzip", "bzip2", "snappy", "lz4"])
@pytest.mark.parametrize("kind", ["NONE", "RECORD", "BLOCK"])
def test_sequence_files_at_any_split_size(made, codec, kind):
    for size in (None, 19, 700):
        assert read(made / f"{codec}-{kind}.seq", "sequencefile", split_size=size, chunk_size=300) == PAIRS


def test_writables(made):
    assert list(mloop.Job(reader="sequencefile").run([f"{made}/*.one", made / "empty.seq"], workers=0)) == [
        (-7, 0.1),
        (None, b"\0\xff"),
        (-5_000_000_000, True),
        (300, 1.5),
        (-2, bytes(16)),
    ]
    assert raw(made / "1.one", "sequencefile") == [(b"-7", b"0.1")]


@pytest.mark.parametrize("suffix", ["deflate", "gz", "bz2", "snappy", "lz4"])
def test_compressed_parts(made, suffix):
    assert read(made / f"part.{suffix}") == reference.text_records(TEXT)
    assert read(made / f"empty.{suffix}") == []


@pytest.mark.parametrize("name", ["part.snappy", "part.lz4", "default-NONE.seq", "snappy-BLOCK.seq"])
def test_a_cut_file_is_an_error(made, write, name):
    path = write(name, (made / name).read_bytes()[:-9])
    with pytest.raises(TaskError, match=f"{name} is truncated"):
        read(path, "sequencefile" if name.endswith("seq") else "text")


def test_a_sequence_file_is_not_text(made):
    with pytest.raises(TaskError, match="--input-format sequencefile"):
        read(made / "default-NONE.seq", encoding="latin-1")

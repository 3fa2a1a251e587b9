"""Inputs that need more than a file's bytes give the same records on a cluster."""

import bz2
import gzip
import zipfile

import fastavro
import pyarrow as pa
import pytest

import mloop


@pytest.mark.hadoop
def test_hadoop_reads_archives_codecs_and_a_limit(cluster, write):
    with zipfile.ZipFile("in.zip", "w") as archive:
        archive.writestr("a.zst", pa.compress(b"zstd\n", "zstd", asbytes=True))
        archive.writestr("b.gz", gzip.compress(b"gzip\n"))
    with open("in.avro", "wb") as file:
        fastavro.writer(file, "string", ["avro"], codec="snappy")
    inputs = [
        "in.zip",
        mloop.read("in.avro", "avro"),
        write("in.bz2", bz2.compress(b"bz") + bz2.compress(b"ip2\n")),
        mloop.read(write("in.txt", "one;two;three"), mloop.Text(delimiter=";")),
        write("later.gz", "never read"),
    ]
    result = mloop.Job(lambda _, value: [(None, value)]).run(inputs, engine="hadoop", limit=6)
    assert [value for _, value in result] == ["zstd", "gzip", "avro", "bzip2", "one", "two"]

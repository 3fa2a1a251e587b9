"""Avro, against what fastavro writes and reads."""

import datetime
import io
import subprocess
import sys
import uuid
from decimal import Decimal

import cramjam
import fastavro
import pyarrow as pa
import pytest

import mloop
from mloop.base import limits
from mloop.base.errors import JobFailed, Refused, TaskError
from tests.formats.reading import chunks, raw, read, written
from tests.support import parts

SCHEMA = {
    "type": "record",
    "name": "Sale",
    "fields": [
        {"name": "n", "type": "int"},
        {"name": "note", "type": ["null", "string"]},
        {"name": "day", "type": {"type": "int", "logicalType": "date"}},
        {"name": "kind", "type": {"type": "enum", "name": "Kind", "symbols": ["A", "B"]}},
        {"name": "kinds", "type": {"type": "array", "items": "Kind"}},
    ],
}
ROWS = [
    {"n": n, "note": "é" if n > 30 else None, "day": datetime.date(2024, 1, 1), "kind": "A", "kinds": ["B"]}
    for n in range(40)
]


def saved(rows=ROWS, schema=SCHEMA, **options):
    stream = io.BytesIO()
    fastavro.writer(stream, schema, rows, sync_interval=30, **options)
    return stream.getvalue()


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"])
def test_records_and_their_numbers_at_any_split_size(write, codec):
    path = write("in", saved(codec=codec))
    for size in (None, 7, 200):
        assert read(path, "avro", split_size=size, chunk_size=15) == list(enumerate(ROWS))


def test_every_batch_has_the_schemas_types(write):
    tables = [records.table() for records in chunks(write("in", saved()), "avro")]
    assert pa.Table.from_batches(tables).to_pylist() == ROWS
    assert tables[0].schema.types[:3] == [pa.int32(), pa.string(), pa.date32()]
    assert raw("in", "avro")[0] == (b"0", b'0\t\t2024-01-01\tA\t["B"]')


def test_files_of_plain_values_or_of_none(write):
    assert read(write("in", saved(["a", 1], ["string", "long"])), "avro") == [(0, "a"), (1, 1)]
    assert read(write("in", saved([])), "avro", split_size=9) == []


def test_a_cut_file_is_an_error(write):
    data = saved(ROWS[:1])
    for length in set(range(len(data))) - {len(saved([]))}:
        with pytest.raises(TaskError, match="truncated or is not a valid Avro file"):
            read(write("in", data[:length]), "avro")


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"])
def test_a_block_cannot_expand_beyond_the_limit(write, monkeypatch, codec):
    path = write("in", saved([bytes(4998)], "bytes", codec=codec))
    monkeypatch.setattr(limits, "RECORD_BYTES", 5000)
    assert read(path, "avro") == [(0, bytes(4998))]
    monkeypatch.setattr(limits, "RECORD_BYTES", 4999)
    with pytest.raises(TaskError, match="more than the limit") as raised:
        read(path, "avro")
    assert raised.value.place.endswith(f"in, byte {len(saved([], 'bytes', codec=codec))}")


def test_lz4_as_fastavro_writes_it_and_an_unknown_codec(write):
    head, block = saved([], "string").replace(b"\x08null", b"\x06lz4"), cramjam.lz4.compress_block(b"\2a")
    data = head + bytes([2, 2 * len(block)]) + bytes(block) + head[-16:]
    assert read(write("in", data), "avro") == [(0, "a")]
    with pytest.raises(TaskError, match="its codec is 'lzo'"):
        read(write("in", data.replace(b"lz4", b"lzo")), "avro")


def test_values_read_back_as_they_were_yielded(write):
    row = {
        "big": 2**40,
        "x": 0.1,
        "yes": True,
        "data": b"\xff",
        "price": Decimal("1.25"),
        "id": uuid.UUID(int=7),
        "naive": datetime.datetime(2024, 1, 2, 3, 4, 5, 6),
        "aware": datetime.datetime(2024, 1, 2, tzinfo=datetime.UTC),
        "time": datetime.time(1, 2),
        "inner": {"items": [{"a": "x"}, None]},
    }
    rows = [row, dict.fromkeys(row)] * 3
    [data] = {written([(None, row) for row in rows], "avro", batch_size=size) for size in (1, 6)}
    assert list(fastavro.reader(io.BytesIO(data))) == rows
    [records] = chunks(write("in", data), "avro")
    assert records.table().to_pylist() == rows


def test_all_parts_have_one_schema_and_folders_read_back(write):
    job = mloop.Job(lambda _, row: [(None, row)] if row else [], writer=mloop.Avro(compress="zstd"))
    job.run(mloop.items([{"a": 1}, None, {"a": 0.5, "b": "x"}]), "out", workers=0, split_records=1)
    readers = [fastavro.reader(io.BytesIO(data)) for data in parts("out").values()]
    assert len({str(reader.writer_schema) for reader in readers}) == 1
    assert [list(reader) for reader in readers] == [[{"a": 1, "b": None}], [], [{"a": 0.5, "b": "x"}]]
    copy = mloop.Job(job.mapper, reader="avro", writer=mloop.Avro(partition_by=["day"]))
    copy.run(write("in", saved()), "copy", workers=0)
    assert [row for _, row in mloop.Job(reader="avro").run("copy", workers=0)] == ROWS


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"a b": 1}, "unlike 'a b'"),
        ({"a": [(1, "x")]}, "in place of a tuple"),
        ({"a": datetime.timedelta(1)}, "no type for duration"),
    ],
)
def test_what_avro_cannot_hold_is_an_error(row, cause):
    with pytest.raises(JobFailed, match=cause):
        mloop.Job(lambda *_: [(None, row)], writer="avro").run(mloop.items([0]), "out", workers=0)


def test_an_unknown_codec_is_refused():
    with pytest.raises(Refused, match="Avro has no codec"):
        written([], "avro", compress="gzip")


def test_the_driver_learns_the_columns_without_importing_pandas(write):
    program = "import sys, mloop; mloop.Job(reader='avro').run('in', 'out'); print('pandas' in sys.modules)"
    write("in", saved())
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"

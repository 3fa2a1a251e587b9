"""Avro that is encoded and decoded by columns, against fastavro's own bytes and values."""

import io
import random
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import fastavro
import pyarrow as pa
import pytest

import mloop
from mloop.base.errors import JobFailed, TaskError
from mloop.formats.avro.container import Container
from mloop.formats.avro.reader import AvroColumns
from mloop.formats.avro.writing import AvroWriter
from tests.compiler.harness import compare_mapper
from tests.formats.reading import chunks


def number(rng, bits):
    return rng.choice([-1, 0]) ^ rng.choice([rng.getrandbits(rng.randrange(bits)), 2 ** (bits - 1) - 1])


def text(rng):
    return "".join(rng.choices("ab\t\né€", k=rng.choice([0, 1, 5, 70])))


def moment(rng, zone=None):
    return datetime(1970, 1, 1, tzinfo=zone) + timedelta(milliseconds=number(rng, 45))


FLAT = {
    pa.null(): lambda rng: None,
    pa.bool_(): lambda rng: rng.random() < 0.5,
    pa.int8(): lambda rng: number(rng, 8),
    pa.int32(): lambda rng: number(rng, 32),
    pa.int64(): lambda rng: number(rng, 64),
    pa.uint64(): lambda rng: rng.getrandbits(63),
    pa.float32(): lambda rng: rng.random(),
    pa.float64(): lambda rng: rng.choice([-0.0, float("inf"), rng.random()]),
    pa.string(): text,
    pa.large_string(): text,
    pa.binary(): lambda rng: rng.randbytes(rng.randrange(4)),
    pa.binary(3): lambda rng: rng.randbytes(3),
    pa.date32(): lambda rng: date(1970, 1, 1) + timedelta(number(rng, 20)),
    pa.timestamp("ms"): moment,
    pa.timestamp("us", "UTC"): lambda rng: moment(rng, UTC),
    pa.decimal128(38, 3): lambda rng: Decimal(f"{number(rng, rng.choice([8, 16, 120]))}e-3"),
}
OTHERS = {
    pa.uuid(): lambda rng: uuid.UUID(int=rng.getrandbits(128)),
    pa.time64("us"): lambda rng: time(rng.randrange(24), 1, 2, 3),
    pa.timestamp("s", "Asia/Tokyo"): lambda rng: moment(rng, UTC).replace(microsecond=0),
    pa.list_(pa.list_(pa.string())): lambda rng: [[text(rng), None], None, []][: rng.randrange(4)],
    pa.map_(pa.string(), pa.int64()): lambda rng: {text(rng): 1},
    pa.struct({"a": pa.int64(), "b": pa.list_(pa.bool_())}): lambda rng: {"a": number(rng, 9), "b": [True]},
}


def sample(makers, count):
    rng, fields, arrays = random.Random(1), [], []
    for kind, make in makers.items():
        for nulls in (0, 0.3, 1):
            fields.append(pa.field(f"c{len(fields)}", kind, bool(nulls) or kind == pa.null()))
            arrays.append(pa.array([None if rng.random() < nulls else make(rng) for _ in range(count)], kind))
    return pa.record_batch(arrays, schema=pa.schema(fields))


def encoded(table, step=1000):
    stream = io.BytesIO()
    pieces = (table[at : at + step] for at in range(0, len(table), step))
    AvroWriter().write_table(table.schema, pieces, stream)
    return stream.getvalue()


def saved(schema, rows, **options):
    stream = io.BytesIO()
    fastavro.writer(stream, schema, rows, **options)
    return stream.getvalue()


def record(**types):
    return {"type": "record", "name": "R", "fields": [{"name": n, "type": t} for n, t in types.items()]}


def test_blocks_have_the_bytes_that_fastavro_writes():
    def blocks(data):
        return [(b.num_records, b.bytes_.getvalue()) for b in fastavro.block_reader(io.BytesIO(data))]

    table = sample(FLAT | OTHERS, 700)
    [data] = {encoded(table, step) for step in (97, 700)}
    schema = fastavro.reader(io.BytesIO(data)).writer_schema
    expected = blocks(saved(schema, table.to_pylist(maps_as_pydicts="strict"), sync_interval=64 << 10))
    assert len(expected) > 2
    assert blocks(data) == expected


@pytest.mark.parametrize(
    "array",
    [
        pa.array([0, 2**63], pa.uint64()),
        pa.array([0, 1], pa.timestamp("ns")),
        pa.array([0, 2**30], pa.date32()),
    ],
)
def test_a_value_that_would_not_read_back_names_its_column(array):
    with pytest.raises(TaskError, match="the output column 'x' cannot be written as Avro"):
        encoded(pa.record_batch({"x": array}))


@pytest.mark.parametrize("scale", [-2, 9])
def test_a_decimal_that_avro_lacks_names_its_column(scale):
    with pytest.raises(TaskError, match="the output column 'x' cannot be written: Avro has no type for"):
        encoded(pa.record_batch({"x": pa.nulls(1, pa.decimal128(6, scale))}))


def seen(path, monkeypatch, is_native, **how):
    """Return whether every chunk was a table, and all that a job can see of the records."""
    monkeypatch.setenv("MLOOP_COMPILE", "always" if is_native else "")
    try:
        found = [
            part
            for some in chunks(path, "avro", **how)
            for part in (some.slice(0, 1), some.slice(1, len(some)))
        ]
    except TaskError as error:
        return False, str(error)
    found = [some for some in found if len(some)]
    return all(isinstance(some, AvroColumns) for some in found), [
        [repr(pair) for some in found for pair in zip(*some.pairs(), strict=True)],
        [repr(pair) for some in found for pair in some.batch().pairs()],
        [pair for some in found for pair in some.raw().pairs()],
        [some.place(row) for some in found for row in range(len(some))],
        {some.table().schema for some in found},
    ]


@pytest.mark.parametrize("how", [{}, {"split_size": 9000, "chunk_size": 700}])
def test_flat_records_are_those_of_fastavro(write, monkeypatch, how):
    reader = fastavro.reader(io.BytesIO(encoded(sample(FLAT, 100))))
    schema = record(
        **{field["name"]: field["type"] for field in reader.writer_schema["fields"]},
        kind=[{"type": "enum", "name": "Kind", "symbols": ["A", "B"]}, "null"],
        price={"type": "fixed", "name": "P", "size": 5, "logicalType": "decimal", "precision": 9, "scale": 2},
    )
    rows = [
        row | {"kind": ["A", "B", None][n % 3], "price": Decimal(n - 50) / 4} for n, row in enumerate(reader)
    ]
    path = write("in", saved(schema, rows, sync_interval=2000))
    assert seen(path, monkeypatch, True, **how) == (True, seen(path, monkeypatch, False, **how)[1])


def nested(rng, depth, names):
    """Return a random schema, and a function that makes its values."""
    kind = rng.choice(["array", "record", "null"] * (depth > 0) + ["leaf"] + ["map"] * (depth == 3))
    if kind == "leaf":
        stamp = {"type": "long", "logicalType": "timestamp-millis"}
        leaves = [("string", text), ("long", FLAT[pa.int64()]), (stamp, lambda rng: moment(rng, UTC))]
        return rng.choice([*leaves, ("boolean", FLAT[pa.bool_()]), ("double", FLAT[pa.float64()]), *names])
    inner, make = nested(rng, min(depth - (kind != "null"), 2), names)
    if kind == "null":
        union = inner if isinstance(inner, list) else rng.choice([["null", inner], [inner, "null"]])
        return union, lambda rng: make(rng) if rng.random() < 0.6 else None
    if kind == "array":
        return {"type": kind, "items": inner}, lambda rng: [make(rng) for _ in range(rng.randrange(4))]
    if kind == "map":
        return [{"type": kind, "values": inner}, "null"], lambda rng: rng.choice(
            [None, {text(rng): make(rng) for _ in range(rng.randrange(4))}]
        )
    other, more = nested(rng, depth - 1, names)
    names.append((f"T{len(names)}", lambda rng: {"a": make(rng), "b": more(rng)}))
    return record(a=inner, b=other) | {"name": names[-1][0]}, names[-1][1]


@pytest.mark.parametrize("seed", range(12))
def test_nested_records_are_those_of_fastavro(write, monkeypatch, seed):
    rng, names = random.Random(seed), []
    fields = {name: nested(rng, 3, names) for name in "abcdef"}
    rows = [{name: make(rng) for name, (_, make) in fields.items()} for _ in range(rng.choice([1, 40]))]
    schema = record(**{name: kind for name, (kind, _) in fields.items()})
    path = write("in", saved(schema, rows, sync_interval=500))
    assert seen(path, monkeypatch, True) == (True, seen(path, monkeypatch, False)[1])


def test_a_field_of_only_nulls_beside_a_timestamp(write, monkeypatch):
    inner = record(nothing="null", at={"type": "long", "logicalType": "timestamp-millis"}) | {"name": "T"}
    schema = record(one=inner, some={"type": "array", "items": "T"}, named={"type": "map", "values": "T"})
    rows = [
        {"one": {"at": n}, "some": [{"at": n}] * n, "named": {k: {"at": n} for k in "abc"}} for n in range(5)
    ]
    path = write("in", saved(schema, rows))
    assert seen(path, monkeypatch, True) == (True, seen(path, monkeypatch, False)[1])


@pytest.mark.parametrize("format", ["avro", "parquet"])
def test_a_map_of_only_nulls_is_written(format):
    column = pa.array([[(key, None) for key in "abc"], []], pa.map_(pa.string(), pa.null()))
    job = mloop.Job(mloop.batch(lambda _: pa.record_batch({"m": column})), writer=format)
    job.run(mloop.items([(0, 0)]), "out", workers=0)
    found = [dict(row["m"]) for _, row in mloop.Job(reader=format).run("out", workers=0)]
    assert found == [dict.fromkeys("abc"), {}]


@pytest.mark.parametrize("format", [mloop.Avro, mloop.Parquet])
@pytest.mark.parametrize("lists", [[None], [None, []], [[]], [None, [uuid.UUID(int=1)]]])
def test_uuids_may_all_be_missing(format, lists):
    writer = format(schema=pa.schema({"ids": pa.list_(pa.uuid()), "id": pa.uuid()}))
    rows = [{"ids": ids, "id": None} for ids in lists]
    mloop.Job(lambda *_: [(None, row) for row in rows], writer=writer).run(mloop.items([0]), "out", workers=0)
    assert [row for _, row in mloop.Job(reader=format()).run("out", workers=0)] == rows


def test_a_list_in_several_runs_one_of_which_has_its_size(write, monkeypatch):
    head = saved(record(a={"type": "array", "items": "long"}), [])
    data = b"".join(map(long, [1, 7, -2, 2, 8, 9, 0, 0]))
    is_native, found = seen(write("in", head + long(2) + long(8) + data + head[-16:]), monkeypatch, True)
    assert is_native and found[0] == [repr((0, {"a": [7, 8, 9]})), repr((1, {"a": []}))]


def test_damaged_blocks_give_what_fastavro_makes_of_them(write, monkeypatch):
    schema = record(a=["null", "string"], b={"type": "int", "logicalType": "date"}, c="boolean", d="long")
    schema["fields"] += record(e={"type": "array", "items": INNER})["fields"]
    data = saved(schema, [{"a": "é", "b": 20000, "c": True, "d": -(2**63), "e": [{"n": 1}, {}]}] * 2)
    for at in range(len(saved(schema, [])), len(data)):
        for byte in (b"\0", b"\3", b"\x7e", b"\xff"):
            path = write("in", data[:at] + byte + data[at + 1 :])
            assert seen(path, monkeypatch, True)[1] == seen(path, monkeypatch, False)[1]


def long(number):
    fastavro.schemaless_writer(stream := io.BytesIO(), "long", number)
    return stream.getvalue()


@pytest.mark.parametrize("is_native", [False, True])
@pytest.mark.parametrize(
    ("count", "size"), [(2, 3), (0, 3), (-3, 3), (4, 3), (2**60, 3), (3, 2**50), (3, -1), (3, -18)]
)
def test_a_block_whose_count_or_size_is_wrong_is_refused(write, monkeypatch, is_native, count, size):
    head = saved(record(n="long"), [])
    path = write("in", head + long(count) + long(size) + b"\2\4\6" + head[-16:])
    error = seen(path, monkeypatch, is_native)[1]
    assert f"not a valid Avro file: the block at byte {len(head)} " in error


def test_counting_the_records_before_a_range_ends_at_a_negative_size():
    head = saved(record(n="long"), [])
    data = head + (long(1) + long(-18) + head[-16:]) * 2
    with pytest.raises(ValueError, match="negative"):
        Container(io.BytesIO(data), len(data)).count(len(data))


def test_a_header_cannot_ask_for_more_memory_than_its_file_has_bytes(write, monkeypatch):
    path = write("in", b"Obj\1" + long(1) + long(2**50) + b"avro")
    assert "not a valid Avro file" in seen(path, monkeypatch, False)[1]


def test_a_changed_byte_in_a_snappy_block_is_noticed(write, monkeypatch):
    data = saved(record(text="string"), [{"text": "hello"}], codec="snappy")
    assert "checksum" in seen(write("in", data.replace(b"hello", b"jello")), monkeypatch, False)[1]


@pytest.mark.parametrize("folder", [".", "year=2024"])
def test_a_mapper_compiles(write, monkeypatch, folder):
    def mapper(number, row):
        yield row["at"].isoformat(), (number, row["note"], row.get("year"), sum(row["all"]))

    monkeypatch.setenv("MLOOP_COMPILE", "always")
    schema = record(at={"type": "long", "logicalType": "timestamp-millis"}, note=["null", "string"])
    schema["fields"] += record(all={"type": "array", "items": "int"})["fields"]
    rows = [{"at": 5, "note": "é", "all": [1, 2]}, {"at": -7, "note": None, "all": []}]
    path = write(f"{folder}/in", saved(schema, rows))
    [records] = chunks(path, "avro")
    assert compare_mapper(mapper, records).compiled == 2


def test_a_failure_names_the_record_and_its_block(write, monkeypatch):
    monkeypatch.setenv("MLOOP_COMPILE", "always")
    schema = record(n="long")
    path = write("in", saved(schema, [{"n": n} for n in range(9)], sync_interval=3))
    job = mloop.Job(lambda _, row: [(1, 1 // (row["n"] - 4))], reader="avro")
    with pytest.raises(JobFailed, match=f"record 1 of the block at byte {len(saved(schema, [])) + 21}"):
        job.run(path, workers=0)


SUIT = {"type": "enum", "name": "Suit", "symbols": ["hearts", "spades"]}
INNER = {"type": "record", "name": "Inner", "fields": [{"name": "n", "type": ["long", "null"]}]}


@pytest.mark.parametrize("is_native", [False, True])
@pytest.mark.parametrize("index", [-1, 2])
@pytest.mark.parametrize(
    ("schema", "before", "after"),
    [
        (record(a=SUIT), b"", b""),
        (record(a=["long", "null"]), b"", b""),
        (["long", "null"], b"", b""),
        (record(a=SUIT, b="Suit"), b"\0", b""),
        (record(a=INNER, b="Inner"), b"\2", b""),
        (
            {"type": "record", "name": "Link", "fields": [{"name": "to", "type": ["Link", "null"]}]},
            b"\0",
            b"",
        ),
        (record(a={"type": "array", "items": SUIT}), b"\2", b"\0"),
        (record(a={"type": "map", "values": ["long", "null"]}), b"\2\2k", b"\0"),
    ],
)
def test_an_index_outside_an_enum_or_a_union_is_refused(
    write, monkeypatch, is_native, index, schema, before, after
):
    head, data = saved(schema, []), before + long(index) + after
    path = write("in", head + long(1) + long(len(data)) + data + head[-16:])
    assert f"has no choice number {index}" in seen(path, monkeypatch, is_native)[1]

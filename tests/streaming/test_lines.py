"""The work that is done on whole columns, against plain versions for one line."""

import functools
import random
import re
from decimal import Decimal

import pyarrow as pa
import pytest

from mloop.core import columns, sort
from mloop.core.batch import Batch
from mloop.formats.fields import Cut
from mloop.languages.commands import command, keyfields
from mloop.languages.commands.aggregate import java_double
from mloop.languages.commands.partitioners import KeyFieldPartitioner, StringPartitioner, TextPartitioner

PIECES = [b"a", b"b", b"\0", b"\1", b"\xff", "é😀".encode(), b":", b"::", b"0", b"7", b"12", b"-", b".", b" "]


def random_lines(seed, count=300):
    rng = random.Random(seed)
    return [b"".join(rng.choices(PIECES, k=rng.randrange(9))) for _ in range(count)]


@pytest.mark.parametrize("fields", [1, 2, 5, 10**30])
@pytest.mark.parametrize("separator", [b":", b"::", b"\t"])
def test_cut(separator, fields):
    # In the second, there are as many separators as lines, but not one in each.
    for lines in (random_lines(fields), [b"a:b:c", b"d"], [b""]):
        data = b"".join(line + b"\n" for line in lines)
        split = [line.split(separator) for line in lines]
        keys, values = map(columns.to_python, Cut(separator, fields).apply(data))
        assert keys == [separator.join(parts[:fields]) for parts in split]
        assert values == [separator.join(parts[fields:]) for parts in split]
        keys, rests = map(columns.to_python, Cut(separator, fields).apply(data, keep_separator=True))
        assert list(map(bytes.__add__, keys, rests)) == lines


def selected(key, field):
    parts = key.split(field.separator)

    def start_of(number):
        return sum(len(part) + len(field.separator) for part in parts[: number - 1])

    start = start_of(field.first) + field.first_byte - 1
    end = len(key)
    if 0 < field.last <= len(parts):
        end = start_of(field.last) + (field.last_byte or len(parts[field.last - 1]))
    return key[start:end] if start < len(key) else None


def compare(fields, one, other):
    def value(key, field):
        if (text := selected(key, field)) is None:
            return (False,)
        if "n" not in field.flags:
            return True, text
        sign, whole, fraction = re.match(rb"(-?)(\d*)(?:\.(\d*))?", text).groups(b"")
        return True, Decimal(f"{sign.decode()}0{whole.decode()}.{fraction.decode()}0")

    for field in fields:
        if (a := value(one, field)) != (b := value(other, field)):
            return -1 if (a < b) != ("r" in field.flags) else 1
    return (one > other) - (one < other)


OPTIONS = [
    "-r",
    "-n",
    "-nr",
    "-k2,2n -k1,1r",
    "-r -k2 -k1,1n",
    "-k1.2,2.1nr",
    "-k 3.2r,3",
    "-k2,1",
    "-k1,1.3",
]


@pytest.mark.parametrize("options", OPTIONS)
def test_comparator(options):
    keys, fields = random_lines(options), keyfields.parse(options, b":")
    rows = sort.sort(keyfields.sort_keys(pa.array(keys, columns.BYTES), fields)).rows
    assert [keys[row] for row in rows] == sorted(
        keys, key=functools.cmp_to_key(functools.partial(compare, fields))
    )


def java_partition(codes, start):
    for code in codes:
        start = (31 * start + code) % 2**32
    return start % 2**31 % 1009


def test_partitioners():
    # Long keys reach across the windows in which hashes are computed.
    keys = [b"", *random_lines(1), b"ab:" * 50_000, b"", *random_lines(2), b"\xfe" * 70_000, b""]
    batch = Batch(pa.array([b"skipped", *keys], columns.BYTES)[1:], pa.nulls(len(keys)))
    texts = [key.decode(errors="replace") for key in keys]
    fields = keyfields.parse("-k2,3 -k1.2,1", b":")
    chosen = [b"".join(selected(text.encode(), field) or b"" for field in fields) for text in texts]
    for partitioner, expected in [
        (TextPartitioner(), [java_partition(memoryview(key).cast("b"), 1) for key in keys]),
        (KeyFieldPartitioner(fields), [java_partition(memoryview(key).cast("b"), 0) for key in chosen]),
        (
            StringPartitioner(),
            [java_partition(memoryview(t.encode("utf-16-le")).cast("H"), 0) for t in texts],
        ),
    ]:
        assert partitioner.partition(batch, 1009).tolist() == expected


def test_command_words():
    assert command.split("""awk  -F',' '{print "a  b"}' "it's" '' a\\ b|c 'open""") == [
        *("awk", "-F", ",", '{print "a  b"}', "it's", "a\\", "b|c", "open")
    ]


def test_doubles_print_as_in_java():
    numbers = [0.0, -2.5, 0.001, 0.00099, 9999999.0, 1e7, -12345678.5, 1e100, float("-inf"), float("nan")]
    expected = "0.0 -2.5 0.001 9.9E-4 9999999.0 1.0E7 -1.23456785E7 1.0E100 -Infinity NaN"
    assert b" ".join(map(java_double, numbers)).decode() == expected

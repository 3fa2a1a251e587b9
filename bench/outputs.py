"""Reduces an output to a digest that does not depend on how its lines are ordered or spread over parts."""

import json
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from bench import BenchError


def read_lines(parts: Iterable[Path]) -> Iterator[bytes]:
    for part in parts:
        with part.open("rb") as file:
            for line in file:
                yield line.removesuffix(b"\n")


def read_parts(folder: Path) -> Iterator[bytes]:
    return read_lines(sorted(folder.glob("part-*")))


def read_parquet(folder: Path) -> Iterator[bytes]:
    """Sum up a table in two lines: its columns, and the number and hash of its rows."""
    import duckdb

    table: Any = duckdb.read_parquet(
        [str(path) for path in folder.rglob("*.parquet")], hive_partitioning=True
    )
    yield repr(table.columns).encode()
    yield repr(table.query("t", "select count(*), sum(hash(t)) from t").fetchall()).encode()


def in_order(lines: Iterable[bytes]) -> Iterator[bytes]:
    previous = b""
    for number, line in enumerate(lines, 1):
        key = line.partition(b"\t")[0]
        if key < previous:
            raise BenchError(f"line {number} of the output is out of order: {key!r} follows {previous!r}")
        previous = key
        yield line


def digest(lines: Iterable[bytes]) -> str:
    count = total = 0
    for checksum in map(zlib.crc32, lines):
        count += 1
        # A CRC is linear, so in a plain sum two lines could swap their values unnoticed.
        total += checksum * checksum
    return f"{count} lines, checksum {total % 2**64:016x}"


def with_plain_key(line: bytes) -> bytes:
    """mrjob writes a key as JSON."""
    key, tab, value = line.partition(b"\t")
    return str(json.loads(key)).encode() + tab + value

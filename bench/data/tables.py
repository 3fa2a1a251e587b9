"""The inputs of the jobs on tables."""

from datetime import date, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mloop.core import decimals

SALES = ("customers.parquet", "orders.parquet")
_COLUMNS = 151
_GROUP_ROWS = 250_000
_CHUNK_ROWS = 1 << 17


def wide_table(path: Path, rows: int) -> None:
    """Row groups repeat, since neither reader gains by that and a table of 151 columns is slow to make."""
    generator = np.random.default_rng(0)
    # One summed column has a dictionary, and the other too many values for one. The rest are kept small.
    highs = {f"c{n}": 4 for n in range(_COLUMNS)} | {"c7": 1000, "c90": 10_000_000}
    group = pa.table({n: generator.integers(high, size=min(rows, _GROUP_ROWS)) for n, high in highs.items()})
    with pq.ParquetWriter(path, group.schema) as writer:
        for start in range(0, rows, _GROUP_ROWS):
            writer.write_table(group[: rows - start])


def mixed_table(path: Path, size: int) -> None:
    random = np.random.default_rng(1)
    words = pa.array([random.bytes(length).hex() for length in random.integers(4, 40, 50_000)])

    def rows(count: int) -> pa.Table:
        vectors = pa.array(random.random(4 * count, np.float32))
        found: dict[str, Any] = {
            "id": random.integers(1 << 60, size=count),
            "score": random.random(count),
            "kind": pa.array(
                random.integers(100, size=count, dtype=np.int8), mask=random.random(count) < 0.1
            ),
            "day": pa.array(random.integers(19_000, 20_000, count, np.int32)).cast(pa.date32()),
            "price": pa.array(random.integers(10_000, size=count, dtype=np.int32)).cast(pa.decimal128(12, 2)),
            "text": words.take(random.integers(len(words), size=count)),
            "vector": pa.FixedSizeListArray.from_arrays(vectors, 4).cast(pa.list_(pa.float32())),
        }
        return pa.table(found)

    with pq.ParquetWriter(path, rows(0).schema) as writer:
        while path.stat().st_size < size:
            writer.write_table(rows(min(_CHUNK_ROWS, size // 64)))


def month_of_logs(path: Path, size: int) -> None:
    random = np.random.default_rng(2)
    with path.open("w") as file:
        for number in range(30):
            day, count = f"{date(2025, 3, 1) + timedelta(number):%d/%b/%Y}", size // 30 // 84
            clients, pages = (random.zipf(1.2, count) % most for most in (1 << 16, 500))
            statuses = random.choice([200, 304, 404, 500], count, p=[0.85, 0.08, 0.05, 0.02])
            file.writelines(
                f"10.0.{client >> 8}.{client & 255} - - [{day}:12:00:{client % 60:02} +0000] "
                f'"GET /page/{page} HTTP/1.1" {status} {"-" if status == 304 else length}\n'
                for client, page, status, length in zip(
                    clients, pages, statuses, random.integers(100, 50_000, count), strict=True
                )
            )


def sales(folder: Path, rows: int) -> None:
    """Write `rows` orders, by a tenth as many customers."""
    folder.mkdir()
    random, people = np.random.default_rng(1), max(1, rows // 10)

    def days(count: int) -> "pa.Array[pa.Date32Scalar]":
        return pa.array(np.datetime64("2022-01-01") + random.integers(1000, size=count), pa.date32())

    countries = np.array([f"country {number}" for number in range(25)])
    customers = {"id": np.arange(people), "country": random.choice(countries, people), "joined": days(people)}
    amounts = decimals.from_coefficients(random.integers(1, 100_000, rows), 2).cast(pa.decimal128(12, 2))
    orders = {"customer": random.integers(people, size=rows), "day": days(rows), "amount": amounts}
    for name, table in zip(SALES, (customers, orders), strict=True):
        pq.write_table(pa.table(table), folder / name, row_group_size=_CHUNK_ROWS)

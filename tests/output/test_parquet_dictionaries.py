"""Parquet output has dictionaries for the columns whose values repeat, and only for those."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mloop

ROWS = 5000
KINDS = {
    "int": int,
    "text": str,
    "decimal": Decimal,
    "list": lambda n: [n, -n - 1],
    "struct": lambda n: {"a.b": n, "inner": [{"c": n}]},
}


@mloop.batch
def unchanged(batch):
    return batch


@pytest.mark.parametrize("repeats", [False, True])
def test_dictionaries(repeats):
    numbers = np.arange(ROWS) // (1 + repeats)
    table = {name: pa.array(map(make, numbers.tolist())) for name, make in KINDS.items()}
    table["map"] = pa.array([[(n, n)] for n in numbers.tolist()], pa.map_(pa.int64(), pa.int64()))
    table["uuid"] = pa.array([n.to_bytes(16) for n in numbers.tolist()], pa.uuid())
    table["half"] = pa.array(numbers.astype(np.uint16).view(np.float16))
    table["small"] = table["decimal"].cast(pa.decimal32(9, 0))
    pq.write_table(pa.table(table), "in.parquet")
    mloop.Job(unchanged, reader="parquet", writer="parquet").run("in.parquet", "out", workers=0)
    written = pq.ParquetFile("out/part-00000.parquet")
    group = written.metadata.row_group(0)
    assert {group.column(n).has_dictionary_page for n in range(group.num_columns)} == {repeats}
    assert written.read().to_pylist() == pa.table(table).to_pylist()

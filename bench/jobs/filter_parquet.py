"""Keep about half of a table's rows."""

import pyarrow.compute as pc

import mloop


@mloop.batch
def mapper(batch):
    return None, batch.filter(pc.greater(batch["score"], 0.5))


job = mloop.Job(mapper, reader="parquet", writer="parquet")

"""The job of revenue.py with a batch mapper, which holds the customers in memory."""

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq

import mloop


@mloop.batch
class Join:
    def __init__(self):
        self.customers = pq.read_table(mloop.task().params["customers"]).sort_by("id").combine_chunks()
        self.ids = self.customers["id"].to_numpy()

    def __call__(self, orders):
        wanted = orders["customer"].to_numpy()
        rows = np.minimum(self.ids.searchsorted(wanted), len(self.ids) - 1)
        found = self.customers.take(rows)
        kept = pc.and_(
            pc.equal(found["id"], orders["customer"]), pc.less_equal(found["joined"], orders["day"])
        )
        months = pc.floor_temporal(orders["day"].filter(kept), unit="month")
        return (found["country"].filter(kept), months), orders["amount"].filter(kept)


def main(inputs, params):
    customers, orders = inputs
    return mloop.Job(Join, mloop.Sum, reader="parquet").run(orders, params={"customers": customers})

"""Units and revenue for each region and month, from a CSV file of orders."""

import mloop


def mapper(offset, row):
    if row["status"] == "cancelled":
        return
    units = int(row["quantity"])
    yield (row["region"], row["date"][:7]), {"units": units, "revenue": units * float(row["price"])}


def reducer(key, sales):
    totals = {"units": 0, "revenue": 0.0}
    for sale in sales:
        totals["units"] += sale["units"]
        totals["revenue"] += sale["revenue"]
    yield key, totals


job = mloop.Job(mapper, reducer, combiner=reducer, reader="csv")

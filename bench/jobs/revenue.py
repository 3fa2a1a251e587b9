"""The revenue of each country and month, from the orders that customers made after they had joined."""

import mloop


def customer(number, row):
    yield row["id"], (row["country"], row["joined"])


def order(number, row):
    yield row["customer"], (row["day"], row["amount"])


def join(customer, values):
    # Values arrive in input order, and the customers are the first input.
    country, joined = next(values)
    for day, amount in values:
        if day >= joined:
            yield (country, day.replace(day=1)), amount


def main(inputs, params):
    customers, orders = inputs
    tables = [mloop.read(customers, "parquet", customer), mloop.read(orders, "parquet", order)]
    return mloop.Job(reducer=mloop.Sum).run(mloop.Job(reducer=join).run(tables))

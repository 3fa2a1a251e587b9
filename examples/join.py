"""Join customers in CSV with their orders in JSONL, and write JSONL.

Each input has its own format and mapper, and one reducer sees the records of both.

    mloop run join.py data/customers.csv data/orders.jsonl
"""

import mloop


def customer(position, row):
    yield row["id"], ("customer", row["name"], row["country"])


def order(position, row):
    yield row["customer"], ("order", row["id"], row["total"])


def join(customer_id, records):
    """Values come in the order of the inputs, so the customer is first and no order has to wait in memory."""
    name = country = None
    for table, first, second in records:
        if table == "customer":
            name, country = first, second
        elif name is None:
            mloop.increment("orders without a customer")
        else:
            yield None, {"order": first, "total": second, "name": name, "country": country}


def main(inputs, params):
    customers, orders = inputs
    tables = [mloop.read(customers, "csv", customer), mloop.read(orders, "jsonl", order)]
    return mloop.Job(reducer=join, writer="jsonl").run(tables)

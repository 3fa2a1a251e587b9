"""Joins customers in CSV with their orders in JSONL, on PySpark RDDs."""

import csv
import json
import sys

from pyspark import SparkContext


def order(line):
    row = json.loads(line)
    return row["customer"], (row["id"], row["total"])


def show(pair):
    (number, total), (name, country) = pair
    return json.dumps({"order": number, "total": total, "name": name, "country": country})


source, output = sys.argv[1:]
spark = SparkContext.getOrCreate()
rows = spark.textFile(f"{source}/customers.csv").mapPartitions(csv.reader).filter(lambda row: row[0] != "id")
customers = rows.map(lambda row: (row[0], (row[1], row[2])))
orders = spark.textFile(f"{source}/orders.jsonl").map(order)
orders.join(customers, spark.defaultParallelism).values().map(show).saveAsTextFile(output)

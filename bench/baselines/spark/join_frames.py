"""Joins customers in CSV with their orders in JSONL, on Spark's DataFrames."""

import sys

from pyspark.sql import SparkSession

source, output = sys.argv[1:]
spark = SparkSession.builder.getOrCreate()
spark.conf.set("spark.sql.shuffle.partitions", spark.sparkContext.defaultParallelism)
customers = spark.read.csv(f"{source}/customers.csv", "id string, name string, country string", header=True)
orders = spark.read.json(f"{source}/orders.jsonl", "id long, customer string, total double")
joined = orders.join(customers, orders.customer == customers.id)
joined.select(orders.id.alias("order"), "total", "name", "country").write.json(output)

"""The revenue of each country and month, on PySpark RDDs. DataFrames only read the Parquet files."""

import sys
from operator import add

from pyspark.sql import SparkSession


def revenue(pair):
    (day, amount), (country, joined) = pair
    return [((country, day.replace(day=1)), amount)] if day >= joined else []


source, output = sys.argv[1:]
spark = SparkSession.builder.getOrCreate()
people, bought = (
    spark.read.parquet(f"{source}/{name}.parquet").rdd.map(lambda row: (row[0], row[1:]))
    for name in ("customers", "orders")
)
totals = bought.join(people, spark.sparkContext.defaultParallelism).values().flatMap(revenue).reduceByKey(add)
totals.map(lambda pair: "\t".join(map(str, (*pair[0], pair[1])))).saveAsTextFile(output)
spark.stop()

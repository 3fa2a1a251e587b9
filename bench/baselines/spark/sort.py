"""Sorts lines by the text before the tab, on PySpark RDDs."""

import sys

from pyspark import SparkContext

source, output = sys.argv[1:]
spark = SparkContext()
lines = spark.textFile(source).sortBy(lambda line: line.partition("\t")[0], True, spark.defaultParallelism)
lines.saveAsTextFile(output)

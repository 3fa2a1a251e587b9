"""One job of jobs/shapes.py on PySpark RDDs."""

import sys

import shapes
from pyspark import SparkContext

source, output, name = sys.argv[1:]
merge = shapes.SHAPES[name][2]
spark = SparkContext()
pairs = spark.textFile(source).mapPartitions(lambda lines: shapes.map_lines(name, lines))
pairs = pairs.reduceByKey(merge, spark.defaultParallelism)
for _ in range(shapes.ROUNDS if name == "loop" else 0):
    pairs = pairs.flatMap(lambda pair: shapes.spread(*pair)).reduceByKey(merge, spark.defaultParallelism)
pairs.map(shapes.show).saveAsTextFile(output)

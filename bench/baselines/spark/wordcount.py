"""Word count on PySpark RDDs."""

import sys
from operator import add

from pyspark import SparkContext

source, output = sys.argv[1:]
spark = SparkContext.getOrCreate()
ones = spark.textFile(source).flatMap(lambda line: [(word, 1) for word in line.split()])
counts = ones.reduceByKey(add, spark.defaultParallelism)
counts.map(lambda pair: f"{pair[0]}\t{pair[1]}").saveAsTextFile(output)

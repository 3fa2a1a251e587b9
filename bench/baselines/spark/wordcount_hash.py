"""Word count on PySpark RDDs, where each partition counts in a Counter and makes no pair for each word."""

import sys
from collections import Counter
from itertools import chain
from operator import add

from pyspark import SparkContext


def count(lines):
    return Counter(chain.from_iterable(map(str.split, lines))).items()


source, output = sys.argv[1:]
spark = SparkContext.getOrCreate()
counts = spark.textFile(source).mapPartitions(count).reduceByKey(add, spark.defaultParallelism)
counts.map(lambda pair: f"{pair[0]}\t{pair[1]}").saveAsTextFile(output)

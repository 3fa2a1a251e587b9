"""Sorts lines by the text before the tab, on Spark's DataFrames."""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as f

source, output = sys.argv[1:]
spark = SparkSession.builder.getOrCreate()
spark.conf.set("spark.sql.shuffle.partitions", spark.sparkContext.defaultParallelism)
spark.read.text(source).sort(f.substring_index("value", "\t", 1)).write.text(output)

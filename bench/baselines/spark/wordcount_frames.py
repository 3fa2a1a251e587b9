"""Word count on Spark's DataFrames."""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as f

source, output = sys.argv[1:]
spark = SparkSession.builder.getOrCreate()
spark.conf.set("spark.sql.shuffle.partitions", spark.sparkContext.defaultParallelism)
words = spark.read.text(source).select(f.explode(f.split("value", " ")).alias("word")).where("word != ''")
words.groupBy("word").count().select(f.concat_ws("\t", "word", "count")).write.text(output)

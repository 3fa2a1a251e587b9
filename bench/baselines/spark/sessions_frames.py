"""Cuts a web server's log into sessions, on Spark's DataFrames."""

import sys

from pyspark.sql import SparkSession, Window
from pyspark.sql import functions as f

HIT = r'^(\S+) \S+ \S+ \[([^\]]+)\] "[A-Z]+ ([^ "]+)'

source, output = sys.argv[1:]
spark = SparkSession.builder.getOrCreate()
spark.conf.set("spark.sql.shuffle.partitions", spark.sparkContext.defaultParallelism)
client, stamp, page = (f.regexp_extract("value", HIT, group) for group in (1, 2, 3))
time = f.unix_timestamp(stamp, "dd/MMM/yyyy:HH:mm:ss Z")
hits = spark.read.text(source).select(client.alias("client"), time.alias("time"), page.alias("page"))
in_order = Window.partitionBy("client").orderBy("time")
is_first = f.coalesce(f.col("time") - f.lag("time").over(in_order) > 30 * 60, f.lit(True))
hits = hits.withColumn("first", is_first.cast("int")).withColumn("session", f.sum("first").over(in_order))
start, first_page = f.min("time"), f.min(f.struct("time", "page")).page
line = f.concat_ws("\t", "client", start, f.max("time") - start, f.count("*"), first_page)
hits.groupBy("client", "session").agg(line.alias("line")).select("line").write.text(output)

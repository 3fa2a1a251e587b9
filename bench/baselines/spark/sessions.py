"""Cuts a web server's log into sessions, on PySpark RDDs."""

import re
import sys
from datetime import datetime

from pyspark import SparkContext

HIT = re.compile(r'(\S+) \S+ \S+ \[([^]]+):(\d\d) ([-+]\d{4})\] "[A-Z]+ ([^ "]+)')
TIMEOUT = 30 * 60


def parse(lines):
    starts = {}  # Parsing a date is slow, and many hits share a minute.
    for line in lines:
        if hit := HIT.match(line):
            client, minute, second, zone, page = hit.groups()
            minute += zone
            if minute not in starts:
                starts[minute] = int(datetime.strptime(minute, "%d/%b/%Y:%H:%M%z").timestamp())
            yield client, (starts[minute] + int(second), page)


def sessions(group):
    client, hits = group[0], iter(sorted(group[1]))
    start, first_page = next(hits)
    end, count = start, 1
    for time, page in hits:
        if time - end > TIMEOUT:
            yield f"{client}\t{start}\t{end - start}\t{count}\t{first_page}"
            start, first_page, count = time, page, 0
        end, count = time, count + 1
    yield f"{client}\t{start}\t{end - start}\t{count}\t{first_page}"


source, output = sys.argv[1:]
spark = SparkContext.getOrCreate()
hits = spark.textFile(source).mapPartitions(parse)
hits.groupByKey(spark.defaultParallelism).flatMap(sessions).saveAsTextFile(output)

"""Ten rounds of PageRank on PySpark RDDs. The links are partitioned once and cached, so only ranks move."""

import sys
from operator import add

from pyspark import SparkContext

DAMPING = 0.85


def parse(line):
    page, *targets = line.split()
    yield page, targets
    for target in targets:
        yield target, []


def spread(pair):
    page, (targets, rank) = pair
    yield page, 0.0
    if targets:
        share = rank / len(targets)
        for target in targets:
            yield target, share


source, output = sys.argv[1:]
spark = SparkContext()
parts = spark.defaultParallelism
links = spark.textFile(source).flatMap(parse).reduceByKey(add, parts).cache()
pages = links.count()
ranks = links.mapValues(lambda _: 1.0)
for _ in range(10):
    state = links.join(ranks, parts).cache()
    base = state.values().map(lambda pair: 0 if pair[0] else pair[1]).sum() / pages
    received = state.flatMap(spread).reduceByKey(add, parts)
    ranks = received.mapValues(lambda total, base=base: 1 - DAMPING + DAMPING * (total + base))
ranks.map(lambda pair: f"{pair[0]}\t{round(pair[1], 6)}").saveAsTextFile(output)

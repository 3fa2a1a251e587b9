"""Count whole numbers in buckets: mloop run histogram.py data/numbers.txt --param width=25"""

import mloop


def mapper(offset, line):
    width = int(mloop.task().params.get("width", 10))
    for number in map(int, line.split()):
        start = number // width * width
        yield (start, start + width - 1), 1


job = mloop.Job(mapper, mloop.Sum)

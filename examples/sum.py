"""Add up ranges of whole numbers, one number at a time. Each line is FIRST LAST.

A line is little data but much work, so each gets a task of its own:

    mloop run sum.py data/ranges.txt --split-records 1
"""

import mloop


def mapper(offset, line):
    if line.strip():
        first, last = map(int, line.split())
        yield "sum", sum(range(first, last + 1))


job = mloop.Job(mapper, mloop.Sum)

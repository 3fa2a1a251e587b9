"""Counts the lines of each length, which leaves most of the time to reading."""

import mloop


def mapper(offset, line):
    yield len(line), 1


job = mloop.Job(mapper, mloop.Sum)

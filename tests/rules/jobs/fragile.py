"""Counts lines. Two kinds of line break the mapper after it has yielded, and the reducer dies once."""

import os
import signal

import mloop


def mapper(offset, line):
    mloop.increment("lines")
    yield line, 1
    if line == "raise":
        raise ValueError(line)
    if line == "segfault":
        os.kill(os.getpid(), signal.SIGSEGV)


def reducer(word, counts):
    mloop.increment("words")
    yield word, sum(counts)
    if word == "b" and mloop.task().attempt == 0:
        os.kill(os.getpid(), signal.SIGKILL)


job = mloop.Job(mapper, reducer)

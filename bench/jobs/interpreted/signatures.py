"""Counts lines by the start of their hash. The call into a library keeps the mapper in the interpreter."""

import hashlib

import mloop


def mapper(offset, line):
    yield hashlib.blake2s(line.encode()).hexdigest()[:4], 1


job = mloop.Job(mapper, mloop.Sum)

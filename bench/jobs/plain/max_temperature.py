"""The highest temperature of each year, from weather records with fields of fixed width."""

import mloop

MISSING = 9999


def mapper(offset, line):
    year = line[15:19]
    temperature = int(line[87:92])
    quality = line[92]
    if temperature != MISSING and quality in "01459":
        yield year, temperature


def reducer(year, temperatures):
    yield year, max(temperatures)


job = mloop.Job(mapper, reducer, combiner=reducer)

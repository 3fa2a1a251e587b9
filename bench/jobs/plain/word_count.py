"""How often each word occurs."""

import mloop


def mapper(offset, line):
    for word in line.split():
        yield word, 1


def reducer(word, counts):
    yield word, sum(counts)


job = mloop.Job(mapper, reducer, combiner=reducer)

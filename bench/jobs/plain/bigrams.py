"""The pairs of words that often follow each other."""

import mloop


def mapper(offset, line):
    words = [word.strip(".,;:()[]") for word in line.lower().split()]
    words = [word for word in words if word.isalpha()]
    for i in range(len(words) - 1):
        yield f"{words[i]} {words[i + 1]}", 1


def combiner(pair, counts):
    yield pair, sum(counts)


def reducer(pair, counts):
    total = sum(counts)
    if total >= 50:
        yield pair, total


job = mloop.Job(mapper, reducer, combiner=combiner)

"""Counts words without their accents and endings. A global memo keeps the mapper in the interpreter."""

import unicodedata

import mloop

STEMS = {}


def mapper(offset, line):
    for word in line.split():
        if word not in STEMS:
            STEMS[word] = unicodedata.normalize("NFKD", word).casefold().removesuffix("ing").removesuffix("s")
        yield STEMS[word], 1


def reducer(stem, counts):
    yield stem, sum(counts)


job = mloop.Job(mapper, reducer, combiner=reducer)

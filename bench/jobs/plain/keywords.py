"""The frequent words of a text, without case, punctuation and stop words."""

import re

import mloop

WORD = re.compile(r"[a-z']+")
STOP_WORDS = {"the", "and", "for", "with", "that", "from", "which", "are", "was", "not", "his", "see"}


def mapper(offset, line):
    for word in WORD.findall(line.lower()):
        if len(word) > 2 and word not in STOP_WORDS:
            yield word, 1


def combiner(word, counts):
    yield word, sum(counts)


def reducer(word, counts):
    total = sum(counts)
    if total >= 10:
        yield word, total


job = mloop.Job(mapper, reducer, combiner=combiner)

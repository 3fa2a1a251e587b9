"""Find the words that have the same letters: mloop run anagrams.py data/texts"""

import re

import mloop


def mapper(offset, line):
    for word in re.findall(r"[^\W\d_]+", line.lower()):
        yield "".join(sorted(word)), word


def distinct(letters, words):
    for word in dict.fromkeys(words):
        yield letters, word


def reducer(letters, words):
    words = sorted(set(words))
    if len(words) > 1:
        yield letters, ",".join(words)


# The reducer cannot be the combiner: it would drop a word whose anagram is in another split.
job = mloop.Job(mapper, reducer, combiner=distinct)

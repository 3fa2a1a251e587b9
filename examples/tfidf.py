"""Build an inverted index, and weigh it by TF-IDF. Each file is a document.

The weights need the number of documents, which the first job counts and the second gets as a parameter.

    mloop run tfidf.py data/texts
"""

import math
import re
from collections import Counter

import mloop


def frequencies(path, content):
    mloop.increment("documents")
    words = re.findall(r"\w+", content.decode().lower())
    for word, count in Counter(words).items():
        yield word, (path, count / len(words))


def gather(word, postings):
    yield word, list(postings)


def weigh(word, postings):
    rarity = math.log(mloop.task().params["documents"] / len(postings))
    yield word, {path: round(frequency * rarity, 6) for path, frequency in postings}


def main(inputs, params):
    index = mloop.Job(frequencies, gather, reader="whole").run(inputs)
    return mloop.Job(weigh).run(index, params={"documents": index.counters["documents"]})

"""Keys of every type, values whose order and type matter, a combiner, counters, a parameter and a file."""

import zlib

import mloop


def pairs(offset, line):
    words = line.split()
    reused = []
    for word in words:
        reused.append(word)
        yield word, reused
    size = len(words)
    yield [size, float(size), size == 1, None, (size, "t"), b"%d" % size, 2**70][offset % 7], [offset / 2]


def mapper(offset, line):
    mloop.increment("lines")
    if not offset:
        print("printing is harmless")
    return pairs(offset, line)


def combiner(key, lists):
    yield key, [entry for entries in lists for entry in entries]


def described(key, lists):
    ((_, entries),) = combiner(key, lists)
    yield key, (type(key).__name__, len(entries), zlib.crc32(repr(entries).encode()))


class Reducer:
    def __init__(self):
        with open("side file.txt") as file:
            self.side = file.read()

    def __call__(self, key, lists):
        mloop.increment("groups")
        for _, value in described(key, lists):
            yield key, (*value, mloop.task().params["mark"], self.side)


job = mloop.Job(mapper, Reducer, combiner=combiner)

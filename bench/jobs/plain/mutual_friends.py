"""For each pair of people, the number of friends that they share, if that is several."""

import mloop


def mapper(offset, line):
    _person, _, rest = line.partition(":")
    friends = sorted({int(friend) for friend in rest.split(",") if friend})
    for i, first in enumerate(friends):
        for second in friends[i + 1 :]:
            if second - first < 5:
                yield (first, second), 1


def reducer(pair, ones):
    shared = sum(ones)
    if shared >= 3:
        yield pair, shared


job = mloop.Job(mapper, reducer)

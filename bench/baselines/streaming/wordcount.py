"""Word count for Streaming. The argument is `map` or `reduce`."""

import sys
from itertools import groupby
from operator import itemgetter

if sys.argv[1] == "map":
    for line in sys.stdin:
        for word in line.split():
            sys.stdout.write(f"{word}\t1\n")
else:
    for word, pairs in groupby((line.split("\t") for line in sys.stdin), itemgetter(0)):
        sys.stdout.write(f"{word}\t{sum(int(count) for _, count in pairs)}\n")

"""Adds up ranges one number at a time, for Streaming. The argument is `map` or `reduce`."""

import sys

if sys.argv[1] == "map":
    for line in sys.stdin:
        first, last = map(int, line.split()[-2:])
        print("sum", sum(range(first, last + 1)), sep="\t")
elif sums := [int(line.split()[1]) for line in sys.stdin]:
    print("sum", sum(sums), sep="\t")

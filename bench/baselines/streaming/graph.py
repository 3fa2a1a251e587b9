"""A round of breadth-first search for Streaming. The argument is `map` or `reduce`."""

import sys
from collections import defaultdict
from itertools import groupby
from operator import itemgetter

COLORS = ["WHITE", "GRAY", "BLACK"]
FAR = "Integer.MAX_VALUE"

pairs = (line.split() for line in sys.stdin)
if sys.argv[1] == "map":
    reached = defaultdict(set)
    for node, value in pairs:
        edges, distance, color = value.split("|")
        if color == "GRAY":
            reached[int(distance) + 1].update(edges.split(","))
            color = "BLACK"
        sys.stdout.write(f"{node}\t{edges}|{distance}|{color}\n")
    for distance, nodes in reached.items():
        sys.stdout.writelines(f"{node}\tNULL|{distance}|GRAY\n" for node in nodes)
else:
    for node, group in groupby(pairs, itemgetter(0)):
        lists, distances, colors = zip(*(value.split("|") for _, value in group), strict=True)
        edges = next((edges for edges in lists if edges != "NULL"), "NULL")
        distance = min((int(distance) for distance in distances if distance != FAR), default=FAR)
        sys.stdout.write(f"{node}\t{edges}|{distance}|{max(colors, key=COLORS.index)}\n")

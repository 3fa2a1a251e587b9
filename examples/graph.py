"""Breadth-first search, a job a round, until a counter says that no node is left to visit.

Each line is ID<TAB>EDGES|DISTANCE|COLOR. Nodes are numbered from 0, and EDGES is a comma-separated list or
NULL. The source starts GRAY at distance 0, and the other nodes WHITE at Integer.MAX_VALUE.

    mloop run graph.py data/graph.txt
"""

from collections import defaultdict

import numpy as np

import mloop

FAR = "Integer.MAX_VALUE"
COLORS = ["WHITE", "GRAY", "BLACK"]


class Expand:
    """Turns GRAY nodes BLACK, and visits their neighbours.

    Most edges lead to the same few nodes, so a task marks them and visits each one once, as it closes.
    """

    def __init__(self):
        self.reached = defaultdict(lambda: np.zeros(0, bool))

    def __call__(self, node, text):
        edges, distance, color = text.rstrip("|").rsplit("|", 2)
        if color == "GRAY":
            color = "BLACK"
            if edges not in ("NULL", ""):
                self.visit(np.fromstring(edges, int, sep=","), int(distance) + 1)
        yield int(node), (edges, None if distance == FAR else int(distance), color)

    def visit(self, nodes, distance):
        marks = self.reached[distance]
        if nodes.max() >= len(marks):
            marks = self.reached[distance] = np.pad(marks, (0, 2 * nodes.max() + 1 - len(marks)))
        marks[nodes] = True

    def close(self):
        for distance, marks in self.reached.items():
            for node in np.flatnonzero(marks).tolist():
                yield node, ("NULL", distance, "GRAY")


def merge(node, versions):
    """Keep the node's edges, its least distance and its darkest color."""
    lists, distances, colors = zip(*versions, strict=True)
    edges = next((edges for edges in lists if edges != "NULL"), "NULL")
    distance = min((distance for distance in distances if distance is not None), default=FAR)
    color = max(colors, key=COLORS.index)
    mloop.increment("gray", color == "GRAY")
    yield node, f"{edges}|{distance}|{color}"


job = mloop.Job(Expand, merge, reader="keyvalue", name="search")


def main(inputs, params):
    graph = job.run(inputs)
    while graph.counters["gray"]:
        graph = job.run(graph)
    return graph

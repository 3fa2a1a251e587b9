"""examples/graph.py in plain Python, with one yield for each edge, which leaves the rest to the combiner."""

import mloop

FAR = "Integer.MAX_VALUE"
COLORS = ["WHITE", "GRAY", "BLACK"]
WHITE, GRAY, BLACK = range(3)
UNREACHED = 2**31 - 1


def expand(node, text):
    edges, distance, color = text.rstrip("|").rsplit("|", 2)
    edges = "" if edges == "NULL" else edges
    distance = UNREACHED if distance == FAR else int(distance)
    color = COLORS.index(color)
    if color == GRAY:
        color = BLACK
        if edges:
            for neighbour in edges.split(","):
                yield int(neighbour), ("", distance + 1, GRAY)
    yield int(node), (edges, distance, color)


def merged(versions):
    edges, distance, color = "", UNREACHED, WHITE
    for other_edges, other_distance, other_color in versions:
        edges = edges or other_edges
        distance = min(distance, other_distance)
        color = max(color, other_color)
    return edges, distance, color


def combine(node, versions):
    yield node, merged(versions)


def finish(node, versions):
    edges, distance, color = merged(versions)
    mloop.increment("gray", color == GRAY)
    yield node, f"{edges or 'NULL'}|{FAR if distance == UNREACHED else distance}|{COLORS[color]}"


job = mloop.Job(expand, finish, combiner=combine, reader="keyvalue", name="search")


def main(inputs, params):
    graph = job.run(inputs)
    while graph.counters["gray"]:
        graph = job.run(graph)
    return graph

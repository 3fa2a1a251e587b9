"""One round of k-means: each point goes to its nearest centre, and each centre moves to its points' mean."""

import mloop


class Nearest:
    def __init__(self):
        self.centres = [(10.0 * i, 100.0 - 12.5 * i, 7.0 * (i % 3)) for i in range(8)]

    def __call__(self, offset, line):
        point = [float(x) for x in line.split()]
        distances = [sum((a - b) ** 2 for a, b in zip(point, centre, strict=True)) for centre in self.centres]
        yield distances.index(min(distances)), (point[0], point[1], point[2], 1)


def add(points):
    xs = ys = zs = 0.0
    count = 0
    for x, y, z, n in points:
        xs += x
        ys += y
        zs += z
        count += n
    return xs, ys, zs, count


def combiner(centre, points):
    yield centre, add(points)


def reducer(centre, points):
    x, y, z, count = add(points)
    yield centre, (round(x / count, 3), round(y / count, 3), round(z / count, 3), count)


job = mloop.Job(Nearest, reducer, combiner=combiner)

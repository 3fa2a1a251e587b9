from mrjob.job import MRJob


def add(points):
    xs = ys = zs = 0.0
    count = 0
    for x, y, z, n in points:
        xs += x
        ys += y
        zs += z
        count += n
    return xs, ys, zs, count


class KMeans(MRJob):
    def mapper_init(self):
        self.centres = [(10.0 * i, 100.0 - 12.5 * i, 7.0 * (i % 3)) for i in range(8)]

    def mapper(self, _, line):
        point = [float(x) for x in line.split()]
        distances = [sum((a - b) ** 2 for a, b in zip(point, centre, strict=True)) for centre in self.centres]
        yield distances.index(min(distances)), (point[0], point[1], point[2], 1)

    def combiner(self, centre, points):
        yield centre, add(points)

    def reducer(self, centre, points):
        x, y, z, count = add(points)
        yield centre, (round(x / count, 3), round(y / count, 3), round(z / count, 3), count)


if __name__ == "__main__":
    KMeans.run()

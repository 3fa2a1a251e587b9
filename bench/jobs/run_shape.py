"""One job of shapes.py on MLoop: through `mloop run`, or as a script that calls the Python API."""

import sys
from functools import reduce
from operator import add

import shapes

import mloop


def main(inputs, params):
    format, mapper, merge = shapes.SHAPES[params["shape"]]

    def add_up(key, values):
        yield key, sum(values)

    def merge_all(key, values):
        yield key, reduce(merge, values)

    reducer = add_up if merge is add else merge_all
    job = mloop.Job(mapper, reducer, combiner=reducer, reader=format)
    for _ in range(shapes.ROUNDS if params["shape"] == "loop" else 0):
        inputs, job = job.run(inputs), mloop.Job(shapes.spread, reducer, combiner=reducer)
    return job.run(inputs)


if __name__ == "__main__":
    source, output, shape = sys.argv[1:]
    main(source, {"shape": shape}).save(output)

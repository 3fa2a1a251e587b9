import random
from itertools import accumulate

from mloop.core import line_ends


def test_lines_start_where_python_says():
    chance = random.Random(1)
    for size in [*range(1, 200), 5000, 5001]:
        data = bytes(chance.choices(b"\n\r" + b"a" * chance.choice([0, 2, 90]), k=size))
        assert line_ends.bounds(data).tolist() == [0, *accumulate(map(len, data.splitlines(True)))]

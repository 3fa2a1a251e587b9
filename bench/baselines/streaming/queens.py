"""N-Queens for Streaming. The arguments are `extend`, `search` or `reduce`, and the board's size."""

import sys


def is_safe(rows, placed, row):
    for gap in range(1, placed + 1):
        other = rows[placed - gap]
        if other == row or other == row - gap or other == row + gap:
            return False
    return True


def search(rows, placed):
    if placed == len(rows):
        return 1
    solutions = 0
    for row in range(1, len(rows) + 1):
        if is_safe(rows, placed, row):
            rows[placed] = row
            solutions += search(rows, placed + 1)
    return solutions


step, size = sys.argv[1], int(sys.argv[2])
boards = ([int(row) for row in line.strip().split("-") if row != "START"] for line in sys.stdin)
if step == "extend":
    for rows in boards:
        for row in range(1, size + 1):
            if is_safe(rows, len(rows), row):
                print(*rows, row, sep="-")
elif step == "search":
    import numba
    import numpy as np

    is_safe, search = numba.njit(is_safe), numba.njit(search)
    counts = (search(np.array(rows + [0] * (size - len(rows))), len(rows)) for rows in boards)
    print("solutions", sum(counts), sep="\t")
elif counts := [int(line.split()[1]) for line in sys.stdin]:
    print("solutions", sum(counts), sep="\t")

"""The depth-first search of queens.py, as machine code.

A job file's functions are sent to the tasks as Python code, so each worker would compile a kernel there
again. This module is imported instead. Given a signature, Numba compiles when the driver first imports it,
and the tasks load the result from Numba's cache.
"""

import numba


@numba.njit(inline="always")
def is_safe(rows, placed, row):
    for gap in range(1, placed + 1):
        # Numba tests a signed index for being negative, which would slow this loop.
        other = rows[numba.uint64(placed - gap)]
        if other == row or other == row - gap or other == row + gap:
            return False
    return True


@numba.njit("int64(int32[::1], int64)", cache=True)
def count(rows, placed):
    """Return the number of ways to fill the board whose first `placed` queens are in `rows`."""
    if placed == len(rows):
        return 1
    solutions = 0
    for row in range(len(rows)):
        if is_safe(rows, placed, row):
            rows[placed] = row
            solutions += count(rows, placed + 1)
    return solutions

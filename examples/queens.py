"""Count the solutions of N-Queens. It reads no input, and needs Numba.

Five breadth-first rounds make many partial boards, and a depth-first round finishes them in parallel.
A board is a tuple with the row of the queen in each column so far.

    mloop run queens.py --param size=12
"""

import numpy as np
import queens_kernel

import mloop


def is_safe(board, row):
    return all(abs(other - row) not in (0, gap) for gap, other in enumerate(reversed(board), 1))


def extend(_, board):
    for row in range(mloop.task().params["size"]):
        if is_safe(board, row):
            yield None, (*board, row)


def finish(_, board):
    rows = np.zeros(mloop.task().params["size"], np.int32)
    rows[: len(board)] = board
    yield "solutions", queens_kernel.count(rows, len(board))


def main(inputs, params):
    size = int(params.get("size", 8))
    boards = mloop.items([()])
    # A small board gets fewer rounds, which leaves the last job something to count.
    for _ in range(min(int(params.get("rounds", 5)), size - 1)):
        boards = mloop.Job(extend).run(boards, params={"size": size})
    return mloop.Job(finish, mloop.Sum).run(boards, params={"size": size})

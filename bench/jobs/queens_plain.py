"""examples/queens.py in plain Python, without Numba. The search is the one in Queens.java."""

import mloop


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
    for row in range(len(rows)):
        if is_safe(rows, placed, row):
            rows[placed] = row
            solutions += search(rows, placed + 1)
    return solutions


def extend(_, board):
    for row in range(mloop.task().params["size"]):
        if is_safe(board, len(board), row):
            yield None, [*board, row]


def finish(_, board):
    free = mloop.task().params["size"] - len(board)
    yield "solutions", search(board + [0] * free, len(board))


def main(inputs, params):
    size = int(params.get("size", 8))
    boards = mloop.items([[]])
    for _ in range(min(5, size - 1)):
        boards = mloop.Job(extend).run(boards, params={"size": size})
    return mloop.Job(finish, mloop.Sum).run(boards, params={"size": size})

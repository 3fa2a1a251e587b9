"""MLoop 0.1.0 wrote the folders and the summary beside this file, with this job."""

import mloop

ROWS = [
    {"name": "Åse", "count": 3, "share": 0.25},
    {"name": 'say "hi", twice', "count": -1, "share": 1e-07},
    {"name": "", "count": 2**40, "share": 2.5},
]


def mapper(index, row):
    mloop.increment("rows")
    yield index, row


def main(inputs, params):
    return mloop.Job(mapper, reducers=2).run(mloop.items(ROWS))

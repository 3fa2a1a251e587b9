"""Sort whole numbers, in one order across all the parts.

MLoop samples the keys and gives each reducer a range of them. The shuffle does the rest.

    mloop run sort.py data/numbers.txt --reducers 3 -o sorted
"""

import mloop


def mapper(offset, line):
    for number in line.split():
        yield int(number), None


job = mloop.Job(mapper, total_order=True)

"""Keep the lines that match a regular expression.

With no reducer, nothing is shuffled or reordered.

    mloop run filter.py data/access.log --param 'pattern=" 404 '
"""

import re

import mloop


class Filter:
    """A class is made once for each task, so this is the place for setting up."""

    def __init__(self):
        self.pattern = re.compile(mloop.task().params["pattern"])

    def __call__(self, offset, line):
        if self.pattern.search(line):
            yield None, line


job = mloop.Job(Filter)

"""Cut a web server's log into sessions, which end when a client is silent for over half an hour.

The log is in the Common or Combined Log Format. A session is written as client, start in seconds since 1970,
length in seconds, hits and first page.

    mloop run sessions.py data/access.log
"""

import re
from datetime import datetime
from functools import lru_cache

import mloop

HIT = re.compile(r'(\S+) \S+ \S+ \[([^]]+):(\d\d) ([-+]\d{4})\] "[A-Z]+ ([^ "]+)')
TIMEOUT = 30 * 60


@lru_cache(maxsize=4096)
def start_of(minute, zone):
    """Parsing a date is slow, and many hits share a minute."""
    return int(datetime.strptime(minute + zone, "%d/%b/%Y:%H:%M%z").timestamp())


def mapper(offset, line):
    if hit := HIT.match(line):
        client, minute, second, zone, page = hit.groups()
        yield client, (start_of(minute, zone) + int(second), page)
    else:
        mloop.increment("malformed lines")


def reducer(client, hits):
    """`sort_values` brings the hits in order of time, so none needs to be kept."""
    start, first_page = next(hits)
    end, count = start, 1
    for time, page in hits:
        if time - end > TIMEOUT:
            yield client, (start, end - start, count, first_page)
            start, first_page, count = time, page, 0
        end, count = time, count + 1
    yield client, (start, end - start, count, first_page)


job = mloop.Job(mapper, reducer, sort_values=True)

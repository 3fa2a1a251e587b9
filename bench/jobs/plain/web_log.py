"""Requests and bytes for each hour and status, from a web server's log."""

import re

import mloop

ENTRY = re.compile(
    r'(?P<host>\S+) \S+ \S+ \[(?P<day>[^:]+):(?P<hour>\d{2}):\d{2}:\d{2} [^\]]+\] "(\w+) (\S+) [^"]*" '
    r"(?P<status>\d{3}) (?P<size>\d+|-)"
)


def mapper(offset, line):
    match = ENTRY.match(line)
    if not match:
        mloop.increment("malformed")
        return
    size = match.group("size")
    yield (int(match.group("hour")), match.group("status")), (1, 0 if size == "-" else int(size))


def reducer(key, values):
    requests = sent = 0
    for count, size in values:
        requests += count
        sent += size
    yield key, (requests, sent)


job = mloop.Job(mapper, reducer, combiner=reducer)

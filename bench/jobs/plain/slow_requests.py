"""The median and worst time of each service's requests, from a log of name=value pairs."""

import mloop


def parse(line):
    fields = {}
    for pair in line.split():
        name, value = pair.split("=", 1)
        fields[name] = value
    return fields


def mapper(offset, line):
    fields = parse(line)
    if fields["level"] != "debug" and "took" in fields:
        yield fields["service"], int(fields["took"].rstrip("ms"))


def reducer(service, times):
    times = list(times)
    times.sort()
    yield service, (times[(len(times) - 1) // 2], times[-1])


job = mloop.Job(mapper, reducer)

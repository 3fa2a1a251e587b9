from mrjob.job import MRJob


def parse(line):
    fields = {}
    for pair in line.split():
        name, value = pair.split("=", 1)
        fields[name] = value
    return fields


class SlowRequests(MRJob):
    def mapper(self, _, line):
        fields = parse(line)
        if fields["level"] != "debug" and "took" in fields:
            yield fields["service"], int(fields["took"].rstrip("ms"))

    def reducer(self, service, times):
        times = list(times)
        times.sort()
        yield service, (times[(len(times) - 1) // 2], times[-1])


if __name__ == "__main__":
    SlowRequests.run()

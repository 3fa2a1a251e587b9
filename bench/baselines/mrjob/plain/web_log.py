import re

from mrjob.job import MRJob

ENTRY = re.compile(
    r'(?P<host>\S+) \S+ \S+ \[(?P<day>[^:]+):(?P<hour>\d{2}):\d{2}:\d{2} [^\]]+\] "(\w+) (\S+) [^"]*" '
    r"(?P<status>\d{3}) (?P<size>\d+|-)"
)


class WebLog(MRJob):
    def mapper(self, _, line):
        match = ENTRY.match(line)
        if not match:
            self.increment_counter("log", "malformed")
            return
        size = match.group("size")
        yield (int(match.group("hour")), match.group("status")), (1, 0 if size == "-" else int(size))

    def reducer(self, key, values):
        requests = sent = 0
        for count, size in values:
            requests += count
            sent += size
        yield key, (requests, sent)

    combiner = reducer


if __name__ == "__main__":
    WebLog.run()

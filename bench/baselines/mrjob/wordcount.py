"""Word count as an mrjob class. MLoop runs this same file with its import changed."""

from mrjob.job import MRJob
from mrjob.protocol import RawValueProtocol


class WordCount(MRJob):
    OUTPUT_PROTOCOL = RawValueProtocol

    def mapper(self, _, line):
        for word in line.split():
            yield word, 1

    def combiner(self, word, counts):
        yield word, sum(counts)

    def reducer(self, word, counts):
        yield None, f"{word}\t{sum(counts)}"


if __name__ == "__main__":
    WordCount.run()

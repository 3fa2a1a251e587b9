import re

from mrjob.job import MRJob

WORD = re.compile(r"[a-z']+")
STOP_WORDS = {"the", "and", "for", "with", "that", "from", "which", "are", "was", "not", "his", "see"}


class Keywords(MRJob):
    def mapper(self, _, line):
        for word in WORD.findall(line.lower()):
            if len(word) > 2 and word not in STOP_WORDS:
                yield word, 1

    def combiner(self, word, counts):
        yield word, sum(counts)

    def reducer(self, word, counts):
        total = sum(counts)
        if total >= 10:
            yield word, total


if __name__ == "__main__":
    Keywords.run()
